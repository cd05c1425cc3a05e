// Package rig is a scripted OpenAI-compatible model and an MCP tool server in
// one HTTP handler. It records every call, so that it can referee any agent
// runtime from the outside.
//
//	POST /v1/chat/completions, GET /v1/models   the model "rig"; see Script
//	POST /mcp                                   the tools lookup, echo, charge, note and broken
//	GET /log, GET /count, POST /reset           see Log, Counts and Rig.Reset
//
// Like a strict server, the model answers 400 to `tools: []`, a system message
// that is not first, arguments in the history that are not JSON, and a tool
// message without its call.
package rig

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

type object = map[string]any

// Options configure a Rig. The zero value plays scripts, with no limit.
type Options struct {
	// Capacity is the number of model requests served at once; the rest queue in order. Zero is unlimited.
	Capacity int
	// Bodies keeps each model request's body in the log.
	Bodies bool
	// Play chooses each answer in place of a Script. It is called concurrently; an error becomes a 400.
	Play func(*Request) (Turn, error)
}

// Rig is the handler and its log.
type Rig struct {
	http.Handler
	journal journal
}

// New makes a Rig.
func New(options Options) *Rig {
	r := &Rig{}
	r.Reset()
	j := &r.journal
	m := &model{journal: j, keepBodies: options.Bodies, play: options.Play}
	if m.play == nil {
		m.play = scripted
	}
	if options.Capacity > 0 {
		m.slots = make(chan struct{}, options.Capacity)
	}

	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", m)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{
			{"id": "rig", "object": "model", "created": 0, "owned_by": "rig"},
		}})
	})
	mux.Handle("POST /mcp", &mcpServer{journal: j}) // the mux answers other methods with 405
	mux.HandleFunc("GET /log", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, r.Log())
	})
	mux.HandleFunc("GET /count", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, r.Counts())
	})
	mux.HandleFunc("POST /reset", func(w http.ResponseWriter, _ *http.Request) {
		r.Reset()
		writeJSON(w, http.StatusOK, object{})
	})
	r.Handler = mux
	return r
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // fails only when the client has gone
}

// pause waits ms milliseconds and reports whether the client is still there.
func pause(ctx context.Context, ms int) bool {
	if ms <= 0 {
		return true
	}
	select {
	case <-time.After(time.Duration(ms) * time.Millisecond):
		return true
	case <-ctx.Done():
		return false
	}
}
