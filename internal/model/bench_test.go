package model

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

// BenchmarkTurn is one turn over loopback, after earlier turns with a result of
// 5 KiB each. It includes a server that only discards the request.
func BenchmarkTurn(b *testing.B) {
	body := deltas(piece(i0+ia, "rig__lookup", ""), piece(i0, "", `{"k"`), piece(i0, "", `:1}`)) + finish("tool_calls") + done
	r := router(b, config.Route{Model: "m", ContextWindow: 1 << 20, BaseURL: serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, body)
	}))})
	for _, turns := range []int{1, 100} {
		b.Run(fmt.Sprint("after=", turns), func(b *testing.B) {
			q := asking("task", lookup)
			for range turns {
				addTurn(q.Conversation, Message{Content: strings.Repeat("x", 5<<10)})
			}
			b.ReportAllocs()
			for b.Loop() {
				q.Conversation.entries[len(q.Conversation.entries)-1].wire = nil // as if just appended
				if reply, err := r.Chat(b.Context(), q); err != nil || len(reply.Calls) != 1 {
					b.Fatal(reply, err)
				}
			}
		})
	}
}

// BenchmarkInteractiveBehindBackground is a whole interactive request while
// 2,000 background requests wait behind others that never end.
func BenchmarkInteractiveBehindBackground(b *testing.B) {
	r := router(b, config.Route{Model: "m", ContextWindow: 1 << 20, BaseURL: serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Header.Get("x-resource-priority") != "interactive" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, saying("ok"))
	}))})
	ctx, cancel := context.WithCancel(b.Context())
	var crowd sync.WaitGroup
	defer crowd.Wait()
	defer cancel()
	g := r.routes["default"].gate
	for range 2000 + g.freeBackground {
		q := asking("later", nil)
		q.Priority = o.PriorityBackground
		crowd.Go(func() { _, _ = r.Chat(ctx, q) })
	}
	require.Eventually(b, func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.queues[background].Len() == 2000
	}, time.Minute, time.Millisecond)

	var worst time.Duration
	for b.Loop() {
		q := asking("now", nil)
		q.Priority = o.PriorityInteractive
		began := time.Now()
		_, err := r.Chat(ctx, q)
		require.NoError(b, err)
		worst = max(worst, time.Since(began))
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
