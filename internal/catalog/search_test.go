package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
)

func search(t testing.TB, c *catalog.Catalog, query catalog.Query) []string {
	t.Helper()
	hits, err := c.Search(t.Context(), query)
	require.NoError(t, err)
	names := make([]string, len(hits))
	for i, hit := range hits {
		names[i] = hit.Name
	}
	return names
}

func TestRewardDecidesOnlyBetweenCloseHits(t *testing.T) {
	rewards := map[string]float64{}
	c, _ := open(t, catalog.Options{Rewards: func(context.Context, ...string) (map[string]float64, error) { return rewards, nil }})
	put(t, c, skill("alpha", "Refund a paid invoice."), skill("bravo", "Refund a paid invoice."), skill("charlie", "Print an invoice."))
	for i := range 10 {
		put(t, c, skill(fmt.Sprint("other", i), "Something else."))
	}
	query := catalog.Query{Text: "refunding paid invoices"}
	assert.Equal(t, []string{"alpha", "bravo", "charlie"}, search(t, c, query))
	rewards["skill:alpha"], rewards["skill:charlie"] = 0, 1
	assert.Equal(t, []string{"bravo", "alpha", "charlie"}, search(t, c, query))
}

func TestAPermittedEntryIsFoundBehindManyOthers(t *testing.T) {
	c, _ := open(t, catalog.Options{})
	items := []catalog.Item{skill("mine", "Among many other things, it can refund.")}
	for i := range 200 {
		items = append(items, skill(fmt.Sprint("refund-", i), "Refund."))
	}
	put(t, c, items...)
	assert.Equal(t, []string{"mine"}, search(t, c, catalog.Query{Text: `"refund" OR (`, Permits: func(e catalog.Entry) bool { return e.Name == "mine" }}))
}

func TestVectorsFindWhatWordsMissAndMayFail(t *testing.T) {
	down := true
	c, _ := open(t, catalog.Options{EmbeddingModel: "m", Embed: func(_ context.Context, texts []string) ([][]float32, error) {
		if down {
			return nil, errors.New("down")
		}
		vectors := make([][]float32, len(texts))
		for i, text := range texts {
			vectors[i] = []float32{1, 0}
			if strings.Contains(text, "car") || strings.Contains(text, "automobile") {
				vectors[i] = []float32{0, 1}
			}
		}
		return vectors, nil
	}})
	put(t, c, skill("garage", "Fix a car."), skill("bakery", "Bake bread."))
	assert.Equal(t, []string{"bakery"}, search(t, c, catalog.Query{Text: "bread"}))
	down = false
	assert.Empty(t, search(t, c, catalog.Query{Text: "automobile"}))
	require.NoError(t, c.Reindex(t.Context()))
	assert.Equal(t, []string{"garage"}, search(t, c, catalog.Query{Text: "automobile"}))
}
