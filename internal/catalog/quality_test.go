package catalog_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/rig"
)

func ingest(t testing.TB, c *catalog.Catalog, files []catalog.File) {
	t.Helper()
	items := make([]catalog.Item, len(files))
	for i, file := range files {
		items[i], _ = catalog.ReadSkill(file)
		require.NotZero(t, items[i], file.Path)
	}
	put(t, c, items...)
}

// corpusCatalog holds the skill corpus. It has vectors if $TIDEMARK_EMBEDDING_URL
// is the base URL of an OpenAI-compatible server with one embedding model.
func corpusCatalog(t *testing.T) *catalog.Catalog {
	files, err := catalog.Collect(filepath.Join(rig.Corpus(t), "universal_skills"))
	require.NoError(t, err)
	var options catalog.Options
	if url := os.Getenv("TIDEMARK_EMBEDDING_URL"); url != "" {
		router, err := model.NewRouter(map[string]config.Route{"embedding": {BaseURL: url}})
		require.NoError(t, err)
		options.Embed = func(ctx context.Context, texts []string) ([][]float32, error) {
			return router.Embed(ctx, "embedding", texts)
		}
	}
	c, _ := open(t, options)
	ingest(t, c, files)
	require.NoError(t, c.Reindex(t.Context()))
	return c
}

type goal struct {
	text  string
	right []string
}

func goals(t *testing.T, set string) []goal {
	data, err := os.ReadFile(filepath.Join("testdata", "goals-"+set+".tsv"))
	require.NoError(t, err)
	var all []goal
	for line := range strings.Lines(string(data)) {
		if text, right, _ := strings.Cut(strings.TrimSpace(line), "\t"); text[0] != '#' {
			all = append(all, goal{text, strings.Split(right, ",")})
		}
	}
	return all
}

// TestSearchQuality logs its figures; its floors only guard against a decline.
func TestSearchQuality(t *testing.T) {
	c := corpusCatalog(t)
	for set, floor := range map[string][2]int{"tuning": {24, 31}, "held-out": {24, 28}} {
		t.Run(set, func(t *testing.T) {
			first, three := 0, 0
			all := goals(t, set)
			for _, goal := range all {
				names := search(t, c, catalog.Query{Text: goal.text, Limit: 3})
				rank := slices.IndexFunc(names, func(name string) bool { return slices.Contains(goal.right, name) })
				if rank >= 0 {
					three++
				}
				if rank == 0 {
					first++
				} else {
					t.Logf("%q: want %v, got %v", goal.text, goal.right, names)
				}
			}
			t.Logf("of %d goals, the first hit is right for %d and one of three for %d", len(all), first, three)
			assert.GreaterOrEqual(t, first, floor[0])
			assert.GreaterOrEqual(t, three, floor[1])
		})
	}
}

// prose draws words with the skewed frequencies of natural text.
type prose struct{ zipf *rand.Zipf }

func newProse() prose {
	return prose{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, 20_000)}
}

func (p prose) words(count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = fmt.Sprintf("w%dx", p.zipf.Uint64())
	}
	return strings.Join(words, " ")
}

// tenThousandSkills have descriptions of 40 words and bodies of about 4 kB.
func tenThousandSkills() []catalog.File {
	text := newProse()
	files := make([]catalog.File, 10_000)
	for i := range files {
		files[i] = catalog.File{Path: "SKILL.md", Content: fmt.Sprintf("---\nname: %s-%d\ndescription: %s\ntags: [%s]\n---\n%s\n",
			strings.ReplaceAll(text.words(2), " ", "-"), i, text.words(40), text.words(1), text.words(700))}
	}
	return files
}

func BenchmarkIngest10000(b *testing.B) {
	files := tenThousandSkills()
	for b.Loop() {
		c, _ := open(b, catalog.Options{})
		ingest(b, c, files)
	}
}

func BenchmarkSearch10000(b *testing.B) {
	c, _ := open(b, catalog.Options{})
	ingest(b, c, tenThousandSkills())
	text := newProse()
	var times []time.Duration
	for b.Loop() {
		query, start := catalog.Query{Text: text.words(7)}, time.Now()
		require.NotEmpty(b, search(b, c, query))
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

func TestAGoalThatNothingServesHasNoStrongMatch(t *testing.T) {
	c := corpusCatalog(t)
	for _, goal := range goals(t, "unserved") {
		hits, err := c.Search(t.Context(), catalog.Query{Text: goal.text, Limit: 4})
		require.NoError(t, err)
		for _, hit := range hits {
			assert.NotEqual(t, catalog.MatchStrong, hit.Match, "%q and %s", goal.text, hit.Name)
			if hit.Match == catalog.MatchFair {
				t.Logf("%q is a fair match for the %s %s", goal.text, hit.Kind, hit.Name)
			}
		}
	}
}
