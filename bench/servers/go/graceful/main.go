// A Go service that stops as the documentation of net/http advises: Server.Shutdown, with a timeout.
package main

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func main() {
	http.HandleFunc("GET /work", func(w http.ResponseWriter, r *http.Request) {
		delay, _ := strconv.Atoi(r.FormValue("delay"))
		time.Sleep(time.Duration(delay) * time.Millisecond)
		io.WriteString(w, `{"ok":true}`)
	})
	server := http.Server{Addr: net.JoinHostPort("127.0.0.1", os.Getenv("PORT")), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	signalled, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-signalled.Done()

	shutdownContext, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	if err := server.Shutdown(shutdownContext); err != nil {
		log.Fatal(err)
	}
}
