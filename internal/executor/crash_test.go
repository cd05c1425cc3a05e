package executor_test

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

// A crash makes the commit that reaches a position the worker's last. A trigger refuses all later ones.
type crash struct {
	position int64
	// atOnce has the worker die as that commit ends. Otherwise it dies as the next one begins.
	atOnce bool
}

// crasher drives one run through crashes, as its workflow and as a careful operator.
type crasher struct {
	*node
	db  *sql.DB
	run o.RunID
	// verdicts counts the decisions of all its runs.
	verdicts map[o.Verdict]int

	mu       sync.Mutex
	crashes  []crash
	approved []string
}

var (
	crashWrites = []string{orderOf("a"), `{"text":"n"}`, orderOf("b"), orderOf("c")}
	crashCalls  = []string{"lookup ok", "lookup ok", "lookup ok", "charge ok", "charge error", "note ok", "charge ok", "charge ok"}
)

const crashTurns = 5

func newCrasher(t *testing.T) *crasher {
	c := &crasher{node: newStage(t).node("policy: [{tools: rig/note, tier: auto}]").restarted(true), verdicts: map[o.Verdict]int{}}
	reads := rig.Turn{Calls: append(rig.Calling("lookup", `{"key":"x"}`).Calls, rig.Calling("lookup", `{"key":"y"}`).Calls...)}
	c.define(
		`{id: read, tool: rig/lookup, args: {key: k}}`,
		paying("depends_on: [read]", reads, charging("a"), charging("refused"), rig.Calling("note", crashWrites[1]), rig.Turn{Text: "paid"}),
		`{id: signoff, kind: gate, depends_on: [pay]}`,
		`{id: rest, tool: rig/charge, for_each: '["b", "c"]', args: {order: "{{ item }}"}, depends_on: [signoff]}`)
	var err error
	c.db, err = sql.Open("sqlite", "file:"+filepath.Join(c.dir, config.JournalFile)+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	t.Cleanup(func() { c.db.Close() })
	_, err = c.db.Exec(`CREATE TABLE crash (position BIGINT); INSERT INTO crash VALUES (0);
		CREATE TRIGGER crashed BEFORE UPDATE OF position ON runs WHEN OLD.position >= (SELECT position FROM crash)
		BEGIN SELECT RAISE(ABORT, 'the worker is dead'); END`)
	require.NoError(t, err)
	c.always(c.serve)
	return c
}

// serve drops the calls that a dead worker could not have sent, and checks each charge as it arrives.
func (c *crasher) serve(_ *http.Request, body string, serve func()) {
	if strings.Contains(body, toolCall) {
		if c.diedAtOnce() {
			panic(http.ErrAbortHandler)
		}
		c.mu.Lock()
		approved := slices.ContainsFunc(c.approved, func(arguments string) bool { return strings.Contains(body, arguments) })
		c.mu.Unlock()
		assert.True(c.t, approved || !strings.Contains(body, `"charge"`), "sent without approval: %s", body)
	}
	serve()
}

func (c *crasher) diedAtOnce() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	tally, err := c.Journal.Tally(c.t.Context(), c.run)
	return assert.NoError(c.t, err) && c.crashes[0].atOnce && tally.Position >= c.crashes[0].position
}

func (c *crasher) arm(crashes []crash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.crashes = crashes
	_, err := c.db.Exec(`UPDATE crash SET position = $1`, crashes[0].position)
	require.NoError(c.t, err)
}

// persist calls do, on a new worker each time, until one lives to report its end.
func (c *crasher) persist(do func() error) {
	for err := do(); err != nil || c.diedAtOnce(); err = do() {
		if err != nil {
			require.ErrorContains(c.t, err, "the worker is dead")
		}
		c.arm(c.crashes[1:])
		c.restarted(true)
	}
}

// answer decides the run's open requests. Of an unknown outcome it asks the server.
func (c *crasher) answer() error {
	for _, request := range c.open(c.run) {
		verdict := o.VerdictApproved
		switch arguments := string(request.Arguments); {
		case request.Kind == o.RequestUnknown && slices.Contains(c.writes(), arguments):
			verdict = o.VerdictDone
		case request.Kind == o.RequestUnknown:
			verdict = o.VerdictAgain
		case arguments == orderOf("refused"):
			verdict = o.VerdictRejected
		}
		if _, err := c.Decide(c.t.Context(), o.Home(), request.ApprovalID, o.Decision{Verdict: verdict}); err != nil {
			return err
		}
		c.note(request, verdict)
		receive(c.t, c.woken)
	}
	return nil
}

func (c *crasher) note(request *journal.Request, verdict o.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdicts[verdict]++; verdict != o.VerdictApproved || request.Kind != o.RequestCall {
		return
	}
	if request.Items == nil {
		c.approved = append(c.approved, string(request.Arguments))
	}
	for _, item := range request.Items {
		c.approved = append(c.approved, string(item.Arguments))
	}
}

// play takes a new run to its end through crashes, checks it, and returns its last position.
func (c *crasher) play(crashes ...crash) int64 {
	ctx, story := c.t.Context(), fmt.Sprintf("with the crashes %+v", crashes)
	c.Reset()
	c.mu.Lock()
	c.run, c.approved = c.admit(), nil
	c.mu.Unlock()
	c.arm(append(crashes, crash{position: math.MaxInt64}))
	var report o.StepReport
	for _, step := range []string{"read", "pay", "signoff", "rest"} {
		for more := true; more; more = report.Status == o.Waiting {
			input := o.StepInput{Run: c.run, Step: step, Position: report.Position}
			c.persist(func() (err error) { report, err = c.Executor.Step(ctx, input, nil); return err })
			if report.Status == o.Waiting {
				c.persist(func() error { return c.Executor.Pause(ctx, c.run) })
				c.persist(c.answer)
			}
		}
		require.Equal(c.t, o.Completed, report.Status, "step %s, %s: %s", step, story, report.Code)
	}
	c.persist(func() error { return c.Executor.Close(ctx, c.run, "") })

	require.Equal(c.t, crashWrites, c.writes(), story)
	require.Equal(c.t, []string{orderOf("a"), orderOf("b"), orderOf("c")}, c.approved, "each is asked about once, %s", story)
	require.LessOrEqual(c.t, c.Counts().Model, crashTurns+len(crashes), "a crash loses at most one turn, %s", story)
	require.Equal(c.t, crashCalls, c.recorded(c.run), story)
	verified, err := c.Verify(ctx, o.Home(), c.run)
	require.NoError(c.t, err)
	require.True(c.t, verified.OK && verified.Closed, "%s: %+v", story, verified)
	tally, err := c.Journal.Tally(ctx, c.run)
	require.NoError(c.t, err)
	require.Equal(c.t, o.Completed, tally.Status, story)
	return tally.Position
}

func TestACrashAtEveryJournalBoundary(t *testing.T) {
	for atOnce, verdict := range map[bool]o.Verdict{true: o.VerdictAgain, false: o.VerdictDone} {
		t.Run(fmt.Sprintf("at once %v", atOnce), func(t *testing.T) {
			c := newCrasher(t)
			for position := range c.play() {
				c.play(crash{position, atOnce})
			}
			require.GreaterOrEqual(t, c.verdicts[verdict], len(crashWrites), "some crash leaves each write unknown")
		})
	}
}

func TestManyCrashesInOneRun(t *testing.T) {
	c, random := newCrasher(t), rand.New(rand.NewPCG(3, 14))
	for range 20 {
		crashes, position := make([]crash, 15), int64(0)
		for i := range crashes {
			position += 1 + random.Int64N(8)
			crashes[i] = crash{position, random.IntN(2) == 0}
		}
		c.play(crashes...)
	}
}
