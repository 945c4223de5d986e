// A net/http service that calls Server.Shutdown on SIGTERM, and then runs cleanup code of its own.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	address := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	port := os.Getenv("PORT")
	journal, err := os.OpenFile(os.Getenv("JOURNAL"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal(err)
	}

	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Go") })
	http.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		var order struct{ ID int }
		if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		time.Sleep(20 * time.Millisecond)
		fmt.Fprintln(journal, "order", order.ID)
		json.NewEncoder(w).Encode(map[string]any{"id": order.ID, "port": port})
	})

	signalled, restoreSignal := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	server := http.Server{Addr: *address}
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-signalled.Done()
	restoreSignal() // A duplicate signal now kills the process.

	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	time.Sleep(300 * time.Millisecond)
	fmt.Fprintln(journal, "shutdown", port)
}
