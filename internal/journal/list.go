package journal

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	defaultPage = 50
	maxPage     = 1000
)

// cursor is a place in a list that is ordered by time and id.
type cursor struct {
	at micros
	id string
}

func (c cursor) String() string { return fmt.Sprintf("%d.%s", c.at, c.id) }

func cursorAt(t time.Time, id string) string { return cursor{toMicros(t), id}.String() }

func parseCursor(text string, start micros) (cursor, error) {
	if text == "" {
		return cursor{at: start}, nil
	}
	at, id, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(at, 10, 64)
	if err != nil || strings.ContainsRune(id, 0) {
		return cursor{}, ontology.Failf(ontology.CodeInvalid, "%q is not a cursor of this list", text)
	}
	return cursor{micros(n), id}, nil
}

// PageSize is the length of a page for which a caller gave this limit.
func PageSize(limit int) int {
	if limit <= 0 {
		return defaultPage
	}
	return min(limit, maxPage)
}

// Audience limits a list to what one caller may read: within a tenant, the
// caller's own runs and those whose name matches a pattern.
type Audience struct {
	Tenant, Owner string
	// Names are patterns in which * matches any characters.
	Names []string
}

// conditions builds a WHERE clause with numbered parameters.
type conditions struct {
	clauses []string
	args    []any
}

func (c *conditions) param(value any) string {
	c.args = append(c.args, value)
	return "$" + strconv.Itoa(len(c.args))
}

func (c *conditions) add(clause string) { c.clauses = append(c.clauses, clause) }
func (c *conditions) String() string    { return strings.Join(c.clauses, " AND ") }

var globToLike = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

// like returns one test of a column for each pattern.
func (c *conditions) like(column string, patterns []string) []string {
	tests := make([]string, len(patterns))
	for i, pattern := range patterns {
		tests[i] = column + ` LIKE ` + c.param(globToLike.Replace(pattern)) + ` ESCAPE '\'`
	}
	return tests
}

// Runs lists runs, newest first. A nil audience reads all of them.
func (j *Journal) Runs(ctx context.Context, filter ontology.RunFilter, audience *Audience) (runs []*Run, next string, err error) {
	from, err := parseCursor(filter.Cursor, math.MaxInt64)
	if err != nil {
		return nil, "", err
	}
	size := PageSize(filter.Limit)
	var params conditions
	order := ` ORDER BY created_at DESC, id DESC LIMIT ` + params.param(size+1)
	before := `(created_at, id) < (` + params.param(from.at) + `, ` + params.param(from.id) + `)`
	var newest []string
	for _, source := range sources(&params, filter, audience) {
		newest = append(newest, `SELECT id FROM (SELECT id FROM `+source+` AND `+before+order+`) newest`)
	}
	query := `SELECT ` + runColumns + ` FROM runs WHERE id IN (` + strings.Join(newest, ` UNION ALL `) + `)` + order
	if runs, err = all(j.db.reader(ctx), scanRun, query, params.args...); len(runs) > size {
		runs, next = runs[:size], cursorAt(runs[size-1].CreatedAt, string(runs[size-1].ID))
	}
	return runs, next, err
}

// distinctNames finds each name with one look into runs_by_name, however many runs have it.
const distinctNames = `WITH RECURSIVE names(known) AS (SELECT MIN(name) FROM runs UNION ALL
	SELECT (SELECT MIN(name) FROM runs WHERE name > known) FROM names WHERE known IS NOT NULL) SELECT known FROM names`

// sources returns the FROM and WHERE clauses that together select a list's runs. Each fixes the leading
// columns of an index, even a status that the filter leaves open, so a page never costs a scan of all runs.
func sources(params *conditions, filter ontology.RunFilter, audience *Audience) []string {
	wanted := `status IN ('running', 'waiting', 'completed', 'failed', 'cancelled')`
	if filter.Status != "" {
		wanted = `status = ` + params.param(filter.Status)
	}
	if filter.Workflow != "" {
		wanted += ` AND name = ` + params.param(filter.Workflow)
	}
	if audience == nil {
		return []string{`runs WHERE ` + wanted}
	}
	wanted += ` AND tenant = ` + params.param(audience.Tenant)
	own := `runs WHERE ` + wanted + ` AND owner = ` + params.param(audience.Owner)
	if len(audience.Names) == 0 {
		return []string{own}
	}
	// CROSS JOIN has SQLite take the names first.
	granted := `(` + distinctNames + ` WHERE ` + strings.Join(params.like(`known`, audience.Names), ` OR `) + `) granted CROSS JOIN runs WHERE name = known AND ` + wanted
	return []string{own, granted}
}

// Backlog counts what is under way or undelivered.
type Backlog struct {
	Running, Waiting int
	// Requests are pending; Timers are those of them that expire.
	Requests, Timers int
	Records, Notices int
}

// Backlog serves metrics, and tells an idle engine whether it may exit.
func (j *Journal) Backlog(ctx context.Context) (b Backlog, err error) {
	for _, count := range []struct {
		into *int
		from string
	}{
		{&b.Running, `runs WHERE status = 'running'`},
		{&b.Waiting, `runs WHERE status = 'waiting'`},
		{&b.Requests, `requests WHERE status = 'pending'`},
		{&b.Timers, `requests WHERE status = 'pending' AND expires_at > 0`},
		{&b.Records, `records WHERE state = 1`},
		{&b.Notices, `notices`},
	} {
		if *count.into, err = one(j.db.reader(ctx), scanValue[int], `SELECT COUNT(*) FROM `+count.from); err != nil {
			return b, err
		}
	}
	return b, nil
}
