package model

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	discoveryTimeout = 5 * time.Second
	// What a server said holds for discoveryLife; that it did not answer, for discoveryRetry.
	discoveryLife  = 5 * time.Minute
	discoveryRetry = 5 * time.Second
)

// served is what a route serves.
type served struct {
	model   string
	window  int // tokens; 0 when unknown
	expires time.Time
	failure *Error // why the model is unknown
}

// listedModel is an entry of /models. Each server has its own name for the window.
type listedModel struct {
	ID               string `json:"id"`
	OwnedBy          string `json:"owned_by"`
	Parent           string `json:"parent"`
	MaxModelLen      int    `json:"max_model_len"`
	ContextLength    int    `json:"context_length"`
	ContextWindow    int    `json:"context_window"`
	MaxContextLength int    `json:"max_context_length"`
}

// discover returns the route's model and window, asking the server for what the config leaves out.
func (r *route) discover(ctx context.Context) (served, *Error) {
	known := r.served.Load()
	if known != nil && known.failure == nil && time.Now().Before(known.expires) {
		return *known, nil
	}
	if r.Model != "" && r.ContextWindow > 0 {
		return served{model: r.Model, window: r.ContextWindow}, nil
	}
	select {
	case r.discovering <- struct{}{}:
		defer func() { <-r.discovering }()
	case <-ctx.Done():
		return served{}, r.explain(ctx.Err())
	}
	if latest := r.served.Load(); latest != known && latest != nil { // asked while we waited
		return *latest, latest.failure
	}
	found := r.ask(ctx)
	if ctx.Err() == nil {
		r.served.Store(&found)
	}
	return found, found.failure
}

// learn keeps a window that the server stated in a complaint.
func (r *route) learn(s served) {
	s.expires = time.Now().Add(discoveryLife)
	r.served.Store(&s)
}

func (r *route) forget() { r.served.Store(nil) }

func (r *route) ask(ctx context.Context) served {
	found := served{model: r.Model, window: r.ContextWindow, expires: time.Now().Add(discoveryLife)}
	var list struct{ Data []listedModel }
	if err := r.fetch(ctx, min(discoveryTimeout, r.stall), "models", nil, &list); err != nil {
		if r.Model == "" {
			found.failure = err
		} else if err.Transient {
			found.expires = time.Now().Add(discoveryRetry)
		}
		return found
	}
	if r.Model == "" && len(list.Data) != 1 {
		var names []string
		for _, m := range list.Data[:min(len(list.Data), 20)] {
			names = append(names, m.ID)
		}
		found.failure = r.failf(o.CodeModelRefused, "the server lists %d models [%s]: name one as the route's model", len(list.Data), strings.Join(names, ", "))
		return found
	}
	if r.Model == "" {
		found.model = list.Data[0].ID
	}
	if found.window > 0 {
		return found
	}

	find := func(id string) listedModel {
		if i := slices.IndexFunc(list.Data, func(m listedModel) bool { return sameModel(m.ID, id) }); i >= 0 {
			return list.Data[i]
		}
		if len(list.Data) == 1 { // llama.cpp answers to any name
			return list.Data[0]
		}
		return listedModel{}
	}
	m := find(found.model)
	switch m.OwnedBy {
	case "llamacpp":
		found.window = r.llamaWindow(ctx)
	case "library":
		if found.window = r.ollamaWindow(ctx, found.model); found.window == 0 {
			found.expires = time.Now() // known only once a request has loaded the model
		}
	default: // a LoRA adapter has its parent's window
		found.window = max(cmp.Or(m.MaxModelLen, m.ContextLength, m.ContextWindow, m.MaxContextLength, find(m.Parent).MaxModelLen), 0)
	}
	return found
}

func sameModel(listed, named string) bool { return listed == named || listed == named+":latest" }

// llamaWindow is the context of one of llama.cpp's slots, which may be far less than the model's.
func (r *route) llamaWindow(ctx context.Context) int {
	var props struct {
		Slot struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	if r.fetch(ctx, discoveryTimeout, "../props", nil, &props) != nil {
		return 0
	}
	return max(props.Slot.Window, 0)
}

// ollamaWindow is the context with which Ollama has loaded a model.
func (r *route) ollamaWindow(ctx context.Context, model string) int {
	var running struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		}
	}
	if r.fetch(ctx, discoveryTimeout, "../api/ps", nil, &running) != nil {
		return 0
	}
	for _, m := range running.Models {
		if sameModel(m.Name, model) {
			return max(m.Window, 0)
		}
	}
	return 0
}
