package dispatch

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/ontology"
)

var writer = Scope{Policy: "artifact-only", Write: List{"out/", `docs\api.md`}, Forbidden: List{"notes"}}

func TestScopeOfACall(t *testing.T) {
	const allowed, unseen = "allowed", "unseen"
	one := []string{"path"}
	for _, c := range []struct {
		arguments  string
		names      []string
		root, want string
	}{
		{`{"path":"out/a/b.md"}`, one, "", allowed},
		{`{"path":"./out"}`, one, "", allowed},
		{`{"path":"docs/api.md"}`, one, "", allowed},
		{`{"path":"out/a..b"}`, one, "", allowed},
		{`{"path":"/repo/out/a"}`, one, "/repo/", allowed},
		{`{"path":"/out/a"}`, one, "/", allowed},
		{`{"content":"x"}`, []string{}, "", allowed},
		{`{"files":[{"to":"out/a"},{"to":["out/b"]}]}`, []string{"files.to"}, "", allowed},

		{`{"path":"out/a"}`, nil, "", unseen},
		{`{"path":null}`, one, "", unseen},
		{`{"path":[]}`, one, "", unseen},
		{`{"PATH":"out/a"}`, one, "", unseen},
		{`{"from":"out/a"}`, []string{"from", "to"}, "", unseen},

		{`{"path":"notes/a"}`, one, "", "forbidden scope notes"},
		{`{"path":"outside/a"}`, one, "", "outside the write scope"},
		{`{"path":"docs/api.md.bak"}`, one, "", "outside the write scope"},
		{`{"path":""}`, one, "", "outside the write scope"},
		{`{"path":"out\\a"}`, one, "", "outside the write scope"},
		{`{"path":"/repo2/out/a"}`, one, "/repo", "outside the write scope"},
		{`{"path":"/out/a"}`, one, "/repo", "outside the write scope"},
		{`{"path":"~/out/a"}`, one, "/repo", "outside the write scope"},
		{`{"path":"/repo/out/a"}`, one, "", "no path_root"},
		{`{"path":"out/../notes/a"}`, one, "", "holds .."},
		{`{"path":"out/a\\..\\..\\b"}`, one, "", "holds .."},
		{`{"path":"out/.. "}`, one, "", "holds .."},
		{`{"Path":"notes/a"}`, one, "", "forbidden"},
		{`{"path":7}`, one, "", "must be a path"},
		{`{"path":["out/a","b"]}`, one, "", "outside the write scope"},
		{`{"from":"notes/a","to":"out/a"}`, []string{"from", "to"}, "", "forbidden"},
		{`{"to":"b"}`, []string{"from", "to"}, "", "outside the write scope"},
	} {
		seen, err := writer.CheckCall(json.RawMessage(c.arguments), c.names, c.root)
		got := map[bool]string{true: allowed, false: unseen}[seen]
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s under %q: got %s, want %s", c.arguments, c.root, got, c.want)
		}
	}
	for _, policy := range []string{"read-only", "proposal-only", ""} {
		scope := Scope{Policy: policy, Write: List{"out"}}
		if _, err := scope.CheckCall(json.RawMessage(`{"path":"out/a"}`), one, ""); err == nil {
			t.Errorf("a %q role may write", policy)
		}
	}
}

func pathsOf(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 5), func(parts []string) string { return strings.Join(parts, "/") })
}

func TestAnAllowedPathResolvesInsideTheScope(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.SampledFrom([]string{"", "out/", "/repo/", "/repo/out/"}).Draw(t, "start") + pathsOf("out", "notes", "..", ".", "", "repo").Draw(t, "path")
		if _, err := writer.CheckCall(ontology.JSON(map[string]string{"path": written}), []string{"path"}, "/repo"); err != nil {
			return
		}
		if !path.IsAbs(written) {
			written = "/repo/" + written
		}
		if resolved := path.Clean(written); !strings.HasPrefix(resolved+"/", "/repo/out/") {
			t.Fatalf("allowed %s", resolved)
		}
	})
}

func TestOverlapsAgreesWithComparingEveryPair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var claims []claim
		for _, owner := range []string{"x", "y", "z"} {
			claims = append(claims, claimsOf(owner, rapid.SliceOfN(pathsOf("a", "a-b", "a0", "b"), 0, 3).Draw(t, owner))...)
		}
		want, got := false, false
		for _, a := range claims {
			for _, b := range claims {
				outer, inner := segments(a.scope), segments(b.scope)
				want = want || a.owner != b.owner && len(outer) <= len(inner) && slices.Equal(outer, inner[:len(outer)])
			}
		}
		for range overlaps(claims) {
			got = true
		}
		if got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
