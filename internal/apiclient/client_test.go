package apiclient

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

func serving(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(server.URL+"/api/", "secret")
}

func TestListFollowsPagesUpToItsLimit(t *testing.T) {
	const total = 2*pageSize + 7
	c := serving(t, func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("cursor"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var page ontology.Page[int]
		for n := from; n < min(from+limit, total); n++ {
			page.Items = append(page.Items, n)
		}
		if from+limit < total {
			page.Next = strconv.Itoa(from + limit)
		}
		_, _ = w.Write(ontology.JSON(page))
	})
	for limit, want := range map[int]int{0: total, 3: 3, pageSize + 1: pageSize + 1, 1000: total} {
		items, err := List[int](t.Context(), c, "/numbers", nil, limit)
		require.NoError(t, err)
		require.Len(t, items, want)
		require.Equal(t, want-1, items[want-1])
	}
}

func TestAnswersThatAreNoSuccess(t *testing.T) {
	answering := func(status int, body string) error {
		c := serving(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
		return c.Get(t.Context(), "/runs", nil, &struct{}{})
	}
	require.Equal(t,
		&ontology.Failure{Code: ontology.CodeInvalidDefinition, Message: "bad", Faults: []ontology.Fault{{Line: 3, Message: "typo"}}},
		answering(422, `{"detail":"bad","code":"invalid_definition","faults":[{"line":3,"message":"typo"}]}`))
	require.ErrorIs(t, answering(502, "<h1>Bad Gateway</h1>"), ErrUnreachable)
	require.Equal(t, ontology.CodeUnavailable, ontology.CodeOf(answering(404, "no such page")))
	require.Equal(t, ontology.CodeUnavailable, ontology.CodeOf(answering(200, "<html>")))
}

func TestWatchTellsABrokenStreamFromTheEndOfARun(t *testing.T) {
	watch := func(last ontology.Status) (seen []ontology.Status, err error) {
		c := serving(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, ": hello\n\nevent: envelope\ndata: {\"status\":\"running\"}\n\nevent: envelope\ndata: {\"status\":%q}\n\n", last)
		})
		err = c.Watch(t.Context(), ontology.NewRunID(), func(envelope *ontology.Envelope) bool {
			seen = append(seen, envelope.Status)
			return true
		})
		return seen, err
	}
	seen, err := watch(ontology.Completed)
	require.NoError(t, err)
	require.Equal(t, []ontology.Status{ontology.Running, ontology.Completed}, seen)
	_, err = watch(ontology.Waiting)
	require.ErrorIs(t, err, ErrUnreachable)
}

func TestANameStaysOneSegment(t *testing.T) {
	require.Equal(t, "/catalog/a%2Fb%3Fc/export", Path("catalog", "a/b?c", "export"))
	mux := http.NewServeMux()
	mux.HandleFunc("/api/catalog/{name}", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(ontology.JSON(r.PathValue("name"))) })
	for _, name := range []string{".", "..", "a.b"} {
		var got string
		require.NoError(t, serving(t, mux.ServeHTTP).Get(t.Context(), Path("catalog", name), nil, &got))
		require.Equal(t, name, got)
	}
}

func TestARedirectNeverTurnsAWriteIntoARead(t *testing.T) {
	moved := func(status int) *Client {
		return serving(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", status)
			}
		})
	}
	c := moved(http.StatusMovedPermanently)
	require.ErrorContains(t, c.Delete(t.Context(), "/catalog/a"), "redirects to "+c.URL+"/moved")
	require.ErrorContains(t, c.Post(t.Context(), "/approvals/a", ontology.Decision{}, nil), "redirects to")
	require.NoError(t, c.Get(t.Context(), "/runs", nil, nil))
	require.NoError(t, moved(http.StatusPermanentRedirect).Post(t.Context(), "/approvals/a", ontology.Decision{}, nil))
}
