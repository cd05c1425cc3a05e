package journal_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// contract is what every database must do for the journal. Each promise gets an empty one.
var contract = map[string]func(*fixture){
	"an execution or a key is admitted once":  admitsOnce,
	"a run is bound to one execution":         bindsOnce,
	"a later attempt fences earlier ones":     fences,
	"a batch is written whole or not at all":  appendsAtomically,
	"concurrent steps number each call once":  numbersCalls,
	"a journal that is behind is refused":     refusesToBeBehind,
	"a request is settled once":               settlesOnce,
	"a decision is consumed once":             consumesOnce,
	"a decision is never missed by a pause":   missesNoDecision,
	"a request expires":                       expires,
	"a late result withdraws its question":    acceptsLateResults,
	"closing lets go of all that is open":     closes,
	"a run has one successor":                 inherits,
	"retention erases by stages":              retains,
	"content is sealed to its place":          sealsContent,
	"keys rotate, and a wrong one is refused": rotatesKeys,
	"runs are listed in pages":                lists,
	"a notice is leased to one worker":        leasesNotices,
}

func TestContractOnSQLite(t *testing.T) {
	exercise(t, "sqlite", func(t *testing.T) string { return filepath.Join(t.TempDir(), "journal.db") })
}

func TestContractOnPostgreSQL(t *testing.T) {
	rig.Real(t)
	server := os.Getenv("TIDEMARK_TEST_POSTGRES")
	require.Contains(t, server, "?", "TIDEMARK_TEST_POSTGRES is not set: run .ci/setup.d/services.sh and source services.env")
	admin, err := sql.Open("pgx", server)
	require.NoError(t, err)
	defer admin.Close()
	exercise(t, "pgx", func(t *testing.T) string {
		schema := "journal_" + strings.ToLower(rand.Text())
		_, err := admin.Exec("CREATE SCHEMA " + schema)
		require.NoError(t, err)
		t.Cleanup(func() {
			_, err := admin.Exec("DROP SCHEMA " + schema + " CASCADE")
			require.NoError(t, err)
		})
		return server + "&search_path=" + schema
	})
}

func exercise(t *testing.T, driver string, empty func(*testing.T) string) {
	for name, promise := range contract {
		t.Run(name, func(t *testing.T) {
			f := &fixture{Assertions: require.New(t), t: t, driver: driver, address: empty(t), secret: seal.GenerateKey()}
			f.NoError(f.reopen(f.secret))
			promise(f)
		})
	}
}

type fixture struct {
	*require.Assertions
	t                       *testing.T
	j                       *journal.Journal
	driver, address, secret string
}

// reopen opens the same database anew, with these keys.
func (f *fixture) reopen(secrets ...string) error {
	keys, err := seal.NewKeyring(secrets...)
	f.NoError(err)
	open := map[string]opener{"sqlite": journal.OpenSQLite, "pgx": journal.OpenPostgres}[f.driver]
	j, err := open(f.t.Context(), f.address, keys)
	if err == nil {
		f.j = j
		f.t.Cleanup(func() { f.NoError(j.Close()) })
	}
	return err
}

type opener = func(context.Context, string, *seal.Keyring) (*journal.Journal, error)

// database is a connection of the test's own.
func (f *fixture) database() *sql.DB {
	db := must(sql.Open(f.driver, f.address))
	f.t.Cleanup(func() { f.NoError(db.Close()) })
	return db
}

// must is for calls that are not under test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) code(want o.Code, err error) {
	f.t.Helper()
	f.Error(err)
	f.Equal(want, o.CodeOf(err), "%v", err)
}

// marker is in all content.
const marker = "tell-no-one"

func admission(claim journal.Claim) journal.Admission {
	id := o.NewRunID()
	return journal.Admission{Claim: claim, ID: id, WorkflowID: string(id), Header: &journal.Header{Resolution: o.Resolution{Name: "w"}}, Content: marker}
}

func (f *fixture) admit() o.RunID {
	return must(f.j.Admit(f.t.Context(), admission(journal.Claim{}))).ID
}

func (f *fixture) begin(run o.RunID, step string) *journal.Attempt {
	return must(f.j.Begin(f.t.Context(), run, step, 0))
}

func entry(a *journal.Attempt, kind journal.Kind, n, try int) *journal.Entry {
	return a.NewEntry(journal.Key{Place: a.Step, Kind: kind, N: n, Try: try}, marker)
}

func record(a *journal.Attempt, status o.CallStatus) *o.CallRecord {
	return &o.CallRecord{Step: a.Step, Tool: "charge", Status: status, Targets: []string{marker}}
}

// intend writes an intent of the attempt's nth call.
func (f *fixture) intend(a *journal.Attempt, n, try int, consume string) error {
	return a.Append(f.t.Context(), journal.Batch{Entries: []*journal.Entry{entry(a, journal.KindIntent, n, try)}, Call: record(a, o.CallUnknown), Consume: consume})
}

func (f *fixture) complete(a *journal.Attempt, n int) (wake bool, err error) {
	return a.Complete(f.t.Context(), entry(a, journal.KindResult, n, 0), record(a, o.CallOK))
}

func (f *fixture) ask(a *journal.Attempt, kind o.RequestKind) *journal.Request {
	return must(a.Ask(f.t.Context(), journal.Request{ApprovalRequest: o.ApprovalRequest{ApprovalID: rand.Text(), Kind: kind, Step: a.Step, Reason: marker}}))
}

func (f *fixture) park(a *journal.Attempt, request *journal.Request) bool {
	return must(a.Park(f.t.Context(), []*journal.Request{request}))
}

func (f *fixture) decide(request *journal.Request, verdict o.Verdict) (wake bool, err error) {
	_, wake, err = f.j.Decide(f.t.Context(), request, o.Decision{Verdict: verdict, Reason: marker}, "user:ann")
	return wake, err
}

func ended(status o.Status) *journal.Outcome {
	return &journal.Outcome{Status: status, Output: o.JSON(marker)}
}

func (f *fixture) settle(a *journal.Attempt) error {
	return a.Settle(f.t.Context(), journal.Batch{}, ended(o.Completed), &o.TraceRecord{Step: a.Step})
}

func (f *fixture) finish(run o.RunID, status o.Status) error {
	return f.j.Finish(f.t.Context(), run, ended(status), func(_ *journal.Run, step journal.Step) *o.TraceRecord {
		return &o.TraceRecord{Step: step.ID, Code: o.Code(status)}
	})
}

func (f *fixture) status(run o.RunID) o.Status { return must(f.j.Tally(f.t.Context(), run)).Status }

const racers = 8

// race runs do on several goroutines at once, and returns the errors.
func race(do func(i int) error) (failures []error) {
	errs := make([]error, racers)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = do(i) })
	}
	group.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// oneWins checks that all racers but one met a conflict.
func (f *fixture) oneWins(failures []error) {
	f.t.Helper()
	f.Len(failures, racers-1)
	for _, err := range failures {
		f.code(o.CodeConflict, err)
	}
}
