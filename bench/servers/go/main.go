// The benchmark's routes, as a Go programmer would write them with net/http.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
)

const greeting = "Hello, World!"

type message struct {
	Message string `json:"message"`
}

type item struct {
	ID      int64    `json:"id"`
	Name    string   `json:"name"`
	Price   float64  `json:"price"`
	Stocked bool     `json:"stocked"`
	Tags    []string `json:"tags"`
}

var upstreamURL = os.Getenv("UPSTREAM_URL")

// The default of two idle connections would make most calls reconnect.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

// makeHandler returns a handler that responds with 500 if handle returns an error.
func makeHandler(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}

func callUpstream(r *http.Request, target string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, upstreamURL+target, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}

func relayJSON(w http.ResponseWriter, r *http.Request) error {
	response, err := callUpstream(r, "/json")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body message
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return err
	}
	return writeJSON(w, body)
}

func relayBytes(w http.ResponseWriter, r *http.Request) error {
	response, err := callUpstream(r, r.RequestURI)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	_, err = io.Copy(w, response.Body)
	return err
}

func parseForm(w http.ResponseWriter, r *http.Request) error {
	id, idErr := strconv.ParseInt(r.PostFormValue("id"), 10, 64)
	price, priceErr := strconv.ParseFloat(r.PostFormValue("price"), 64)
	stocked, stockedErr := strconv.ParseBool(r.PostFormValue("stocked"))
	if err := errors.Join(idErr, priceErr, stockedErr); err != nil {
		return err
	}
	return writeJSON(w, item{id, r.PostFormValue("name"), price, stocked, r.PostForm["tags"]})
}

// measureParts streams a multipart body, and responds with the size of each part.
func measureParts(w http.ResponseWriter, r *http.Request) error {
	reader, err := r.MultipartReader()
	if err != nil {
		return err
	}
	var partSizes []int64
	for {
		part, err := reader.NextPart()
		if err == io.EOF {
			return writeJSON(w, partSizes)
		} else if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, part)
		if err != nil {
			return err
		}
		partSizes = append(partSizes, size)
	}
}

func main() {
	http.HandleFunc("GET /call", makeHandler(relayJSON))
	http.HandleFunc("GET /bytes", makeHandler(relayBytes))
	http.HandleFunc("POST /form", makeHandler(parseForm))
	http.HandleFunc("POST /multipart", makeHandler(measureParts))
	http.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /plaintext", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		io.WriteString(w, greeting)
	})
	http.HandleFunc("GET /json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, message{greeting})
	})
	log.Fatal(http.ListenAndServe(net.JoinHostPort("127.0.0.1", os.Getenv("PORT")), nil))
}
