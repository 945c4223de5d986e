#pragma once

// The queue worker. A job is claimed, done and removed in one transaction, so it takes effect exactly once.

#include <ranges>
#include <sstream>

#include <lastcall/lastcall.hpp>

#include "pool.hpp"

struct claim {
  postgres::pool::lease session;
  postgres::rows job;  ///< One row or none: the job's id, and its note's id and text.
};

inline lc::task<claim> claim_job(postgres::pool& db) {
  auto session = co_await db.acquire();
  auto job = co_await session->run(R"(
      begin;
      select jobs.id, notes.id, notes.text from jobs join notes on notes.id = jobs.note_id
      where jobs.due <= now() order by jobs.id limit 1 for update of jobs skip locked)");
  if (job.size() == 0) co_await session->run("rollback");
  co_return claim{std::move(session), std::move(job)};
}

inline lc::task<> count_words(claim claimed) {
  const auto column = [&](int index) { return claimed.job.at<std::string>(0, index).value(); };
  std::istringstream text{column(2)};
  const auto words = std::ranges::distance(std::views::istream<std::string>(text));
  co_await claimed.session->run("update notes set words = $2 where id = $1", {column(1), std::to_string(words)});
  co_await claimed.session->run("delete from jobs where id = $1", {column(0)});
  co_await claimed.session->run("commit");
}

class job_worker {
 public:
  explicit job_worker(lc::service& app)
      : log_{app.log()},
        done_{app.counter("notes_jobs_total", "Jobs run", {{"outcome", "done"}})},
        failed_{app.counter("notes_jobs_total", "Jobs run", {{"outcome", "failed"}})} {}

  /// Runs jobs until `stop` fires. An exception would stop the service, so database errors are retried.
  lc::task<> run(postgres::pool& db, std::stop_token stop) const {
    using namespace std::chrono_literals;
    while (!stop.stop_requested()) {
      auto delay = 1000ms;
      try {
        // The stop interrupts a claim, but never a job.
        while (auto claimed = co_await lc::until(stop, claim_job(db))) {
          if (claimed->job.size() == 0) break;
          co_await run_job(db, std::move(*claimed), stop);
        }
        delay = 100ms;
      } catch (const postgres::unreachable&) {  // NOLINT(bugprone-empty-catch): the health check logs it.
      } catch (const std::runtime_error& error) {
        log_.warning("cannot read the job queue", {{"error", error.what()}});
      }
      co_await lc::until(stop, lc::sleep(delay));
    }
  }

 private:
  lc::task<> run_job(postgres::pool& db, claim claimed, std::stop_token stop) const {
    const auto id = claimed.job.at<std::string>(0, 0).value();
    try {
      co_await lc::within(std::chrono::seconds{30}, count_words(std::move(claimed)));
      done_.add();
      co_return;
    } catch (const std::runtime_error& error) {
      failed_.add();
      log_.error("job failed", {{"job", id}, {"error", error.what()}});
    }
    // Postpone the job, so that one that always fails does not block the queue.
    co_await lc::until(stop, db.run("update jobs set due = now() + interval '5 s' where id = $1", {id}));
  }

  lc::logger log_;
  lc::counter done_;
  lc::counter failed_;
};
