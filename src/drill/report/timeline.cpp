// Draws one run: a row for each client, a bar for each request, and a line for each signal and the exit.

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "drill/report/report_format.hpp"

namespace lastcall::drill {
namespace {

constexpr int image_width = 960;
constexpr int side_margin = 16;
constexpr int first_row_top = 30;
constexpr int max_row_count = 32;  // Further clients share rows.
constexpr int max_loss_marker_count = 200;

// Both arrays are indexed by `request_outcome`. The colors also differ in lightness, and a loss also gets a marker, so
// that the image does not depend on hue.
constexpr std::array outcome_colors{"#8fc7ae", "#e0a020", "#d1242f", "#b6bdc6"};
constexpr std::array outcome_names{"answered", "turned away safely", "lost", "idle or stalled"};

class timeline_renderer {
 public:
  explicit timeline_renderer(const run_record& run) : run_{run} {
    double earliest_ms = 0;
    for (const request_record& request : run.requests) {
      earliest_ms = std::min(earliest_ms, get_offset_ms(request.start_time));
      end_ms_ = std::max(end_ms_, get_offset_ms(request.end_time));
      row_count_ = std::max(row_count_, std::min(request.client_index + 1, max_row_count));
    }
    // The range excludes an exit long after the last request, which would leave the requests too little width.
    if (run.end_time != never && (run.requests.empty() || get_offset_ms(run.end_time) < 3 * end_ms_)) {
      end_ms_ = std::max(end_ms_, get_offset_ms(run.end_time));
    }
    start_ms_ = std::clamp(earliest_ms, -std::max(end_ms_, 80.0), -end_ms_ / 12);
    end_ms_ += (end_ms_ - start_ms_) / 25;
    row_height_ = row_count_ > 8 ? 7 : 18;
    bottom_ = first_row_top + row_count_ * row_height_ + 6;
  }

  [[nodiscard]] std::string render_svg() const {
    return std::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" role="img" aria-label="Timeline, {2} lost" )"
        R"(font-family="system-ui,sans-serif" font-size="12" fill="#57606a">)"
        R"(<rect width="{0}" height="{1}" fill="#fff"/>{3}{4}{5}{6}{7}</svg>)",
        image_width, bottom_ + 44, run_.count_requests().lost, render_axis(), render_bars(), render_process_events(),
        render_loss_markers(), render_legend());
  }

 private:
  [[nodiscard]] double get_offset_ms(time_point time) const { return to_milliseconds(time - run_.get_signal_time()); }
  [[nodiscard]] int get_x(double milliseconds) const {
    const double fraction = std::clamp((milliseconds - start_ms_) / (end_ms_ - start_ms_), 0.0, 1.0);
    return side_margin + static_cast<int>(fraction * (image_width - 2 * side_margin));
  }
  [[nodiscard]] int get_y(int client_index) const {
    return first_row_top + client_index % max_row_count * row_height_ + row_height_ / 2;
  }

  [[nodiscard]] std::string render_axis() const {
    const double min_step = (end_ms_ - start_ms_) / 10;
    const double magnitude = std::pow(10.0, std::floor(std::log10(min_step)));
    const double step = magnitude * (min_step > 5 * magnitude ? 10 : min_step > 2 * magnitude ? 5 : 2);
    std::string svg;
    for (auto tick = static_cast<int>(std::ceil(start_ms_ / step)); tick * step <= end_ms_; ++tick) {
      const double tick_ms = tick * step;
      const std::string label = tick == 0     ? "0"
                                : step >= 500 ? std::format("{:+g} s", tick_ms / 1000)
                                              : std::format("{:+g} ms", tick_ms);
      svg += std::format(
          R"(<path d="M{0} {1}V{2}" stroke="#eaeef2"/><text x="{3}" y="{4}" text-anchor="middle">{5}</text>)",
          get_x(tick_ms), first_row_top - 4, bottom_, std::clamp(get_x(tick_ms), 34, image_width - 34), bottom_ + 14,
          label);
    }
    return svg;
  }

  /// Merges adjacent requests into one bar, so that the SVG's size depends on the image width and not on the load.
  [[nodiscard]] std::string render_bars() const {
    std::string svg;
    for (const request_outcome kind :
         {request_outcome::uncounted, request_outcome::answered, request_outcome::turned_away, request_outcome::lost}) {
      std::vector<std::string> row_masks(row_count_, std::string(image_width + 8, ' '));
      for (const request_record& request : run_.requests) {
        if (request.outcome != kind || get_offset_ms(request.end_time) < start_ms_) continue;
        const int left = get_x(get_offset_ms(request.start_time));
        const int width =
            std::max(get_x(get_offset_ms(request.end_time)) - left, kind == request_outcome::answered ? 2 : 4);
        row_masks[request.client_index % max_row_count].replace(left, width, width, '#');
      }
      std::string path;
      for (int row = 0; row < row_count_; ++row) {
        for (std::size_t right = 0, left = 0; (left = row_masks[row].find('#', right)) != std::string::npos;) {
          right = row_masks[row].find(' ', left);
          path += std::format("M{} {}h{}", left, get_y(row), right - left);
        }
      }
      if (path.empty()) continue;
      svg += std::format(R"(<path d="{}" stroke="{}" stroke-width="{}"/>)", path,
                         outcome_colors[std::to_underlying(kind)], row_height_ * 2 / 3 + 1);
    }
    return svg;
  }

  [[nodiscard]] std::string render_loss_markers() const {
    std::string svg;
    int marker_count = 0;
    for (const request_record& request : run_.requests) {
      if (!request.is_lost()) continue;
      if (marker_count == max_loss_marker_count) break;
      ++marker_count;
      svg +=
          std::format(R"svg(<g transform="translate({} {})"><title>{} at {:+.1f} ms</title><circle r="7" fill="{}" )svg"
                      R"(stroke="#fff"/><path d="M-3-3l6 6m0-6l-6 6" stroke="#fff" stroke-width="1.8"/></g>)",
                      get_x(get_offset_ms(request.end_time)), get_y(request.client_index), escape_html(request.reason),
                      get_offset_ms(request.end_time), outcome_colors[std::to_underlying(request_outcome::lost)]);
    }
    return svg;
  }

  [[nodiscard]] std::string render_process_events() const {
    const auto render_line = [this](int x, std::string_view style) {
      return std::format(R"(<path d="M{} 20V{}" stroke="#1f2328" {}/>)", x, bottom_, style);
    };
    const auto render_label = [](int x, std::string_view anchor, std::string_view text) {
      return std::format(R"(<text x="{}" y="14" text-anchor="{}" fill="#1f2328" font-weight="600">{}</text>)", x,
                         anchor, text);
    };
    std::string svg = render_label(
        get_x(0), "end", os::get_signal_name(run_.signal_number) + (run_.signal_times.size() > 1 ? " twice" : ""));
    for (const time_point signal_time : run_.signal_times) {
      svg += render_line(get_x(get_offset_ms(signal_time)), R"(stroke-width="1.5")");
    }
    if (run_.end_time == never) return svg;

    const int x = get_x(get_offset_ms(run_.end_time));
    const bool is_in_range = get_offset_ms(run_.end_time) <= end_ms_;
    const std::string text =
        std::format("{} after {}{}", run_.exit_status ? run_.exit_status->to_text() : "still running",
                    to_text(run_.get_stop_duration()), is_in_range ? "" : " →");
    if (is_in_range) svg += render_line(x, R"(stroke-dasharray="4 3")");
    constexpr int label_width = 280;
    const bool fits_left_of_line = x - get_x(0) > label_width;
    return svg + (fits_left_of_line
                      ? render_label(x, "end", text)
                      : render_label(std::max(std::min(x, image_width - label_width), get_x(0) + 12), "start", text));
  }

  [[nodiscard]] std::string render_legend() const {
    std::string svg;
    int x = side_margin;
    for (std::size_t kind = 0; kind < outcome_names.size(); ++kind) {
      const auto count =
          std::ranges::count(run_.requests, static_cast<request_outcome>(kind), &request_record::outcome);
      if (count == 0 && static_cast<request_outcome>(kind) != request_outcome::lost) continue;
      svg += std::format(R"(<rect x="{}" y="{}" width="14" height="10" fill="{}"/><text x="{}" y="{}">{} {}</text>)", x,
                         bottom_ + 27, outcome_colors[kind], x + 19, bottom_ + 36, count, outcome_names[kind]);
      x += 170;
    }
    return svg;
  }

  const run_record& run_;
  double start_ms_ = 0;  ///< The start of the time axis, relative to the first signal.
  double end_ms_ = 40;
  int row_count_ = 1;
  int row_height_ = 0;
  int bottom_ = 0;
};

}  // namespace

std::string format_timeline(const run_record& run) {
  return timeline_renderer{run}.render_svg();
}

}  // namespace lastcall::drill
