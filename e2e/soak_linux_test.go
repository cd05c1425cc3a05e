package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

var (
	soakKills = flag.Int("soak.kills", 4, "how often each soak kills a process")
	soakSeed  = flag.Uint64("soak.seed", 1, "the seed of the soaks' jobs and faults")
)

const soakConfig = `
policy: [{tools: rig/note, tier: auto}]
mcpServers: {rig: {url: '$RIG/mcp', timeout: 5s}}`

// soak feeds random jobs to an engine and answers their requests, whatever happens to it.
type soak struct {
	*home
	prefix string
	// door is the API of the engine as it runs now.
	door atomic.Pointer[apiclient.Client]
	// down is the path of the rig that answers 503, if any.
	down atomic.Pointer[string]
	// logs collects the output of every process.
	logs []*process

	mu   sync.Mutex
	jobs []*soakJob
	// approved holds the arguments of each call that the reviewer set out to approve.
	approved map[string]bool
	unknown  int
}

func newSoak(h *home, prefix string) *soak {
	s := &soak{home: h, prefix: prefix, approved: map[string]bool{}}
	up := h.rig.Handler
	h.rig.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down := s.down.Load(); down != nil && *down == r.URL.Path {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		up.ServeHTTP(w, r)
	})
	return s
}

func (s *soak) startEngine() *process {
	engine := s.serve()
	s.logs = append(s.logs, engine)
	s.door.Store(s.api())
	return engine
}

// insist repeats a request until an engine takes it.
func (s *soak) insist(ctx context.Context, request func(context.Context, *apiclient.Client) error) {
	for ctx.Err() == nil {
		once, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := request(once, s.door.Load())
		if cancel(); err == nil {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// feed starts jobs until enough is set, while few enough are open. Their keys make a repeat harmless.
func (s *soak) feed(enough *atomic.Bool) {
	ctx, random := s.t.Context(), rand.New(rand.NewPCG(*soakSeed, 1))
	for !enough.Load() && ctx.Err() == nil {
		var open ontology.Page[ontology.RunListing]
		time.Sleep(100 * time.Millisecond)
		if s.door.Load().Get(ctx, "/runs", apiclient.Query("status", "running"), &open) != nil || len(open.Items) >= 24 {
			continue
		}
		job := newSoakJob(random, fmt.Sprintf("%s-%d", s.prefix, len(s.jobs)))
		s.insist(ctx, func(ctx context.Context, api *apiclient.Client) error {
			files := map[string]any{"files": []catalog.File{{Path: "job.json", Content: string(job.definition)}}}
			if err := api.Post(ctx, "/catalog", files, nil); err != nil {
				return err
			}
			envelope, err := api.Start(ctx, ontology.RunRequest{Workflow: job.name, Inputs: job.inputs, Key: job.name, Task: soakMarker})
			if err == nil {
				job.run = envelope.RunID
			}
			return err
		})
		s.jobs = append(s.jobs, job)
		if delay := time.Duration(random.IntN(400)) * time.Millisecond; job.cancel {
			time.Sleep(delay)
			s.insist(ctx, func(ctx context.Context, api *apiclient.Client) error {
				return api.Post(ctx, apiclient.Path("runs", job.run, "cancel"), nil, nil)
			})
		}
	}
}

// review answers each open request. It settles an unknown outcome as an operator would, by asking the tool server.
func (s *soak) review(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		requests, _ := apiclient.List[ontology.ApprovalRequest](ctx, s.door.Load(), "/approvals", nil, 1000)
		for _, request := range requests {
			decision := ontology.Decision{Verdict: s.verdict(request), Reason: soakMarker}
			_, _ = s.door.Load().Decide(ctx, request.ApprovalID, decision) // it is listed again if this fails
		}
	}
}

func (s *soak) verdict(request ontology.ApprovalRequest) ontology.Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case request.Kind == ontology.RequestUnknown:
		s.unknown++
		if slices.ContainsFunc(s.rig.Log().Tools, func(call rig.ToolEntry) bool { return labelOf(call.Args) == labelOf(request.Arguments) }) {
			return ontology.VerdictDone
		}
		return ontology.VerdictAgain
	case rejects(request.Workflow + "." + request.Step):
		return ontology.VerdictRejected
	}
	s.approved[string(request.Arguments)] = true
	for _, item := range request.Items {
		s.approved[string(item.Arguments)] = true
	}
	return ontology.VerdictApproved
}

// endure runs the load under faults, then lets it finish and checks the promises.
// victim returns a live process to harm, and replace starts another after it has been killed.
func (s *soak) endure(victim func(*rand.Rand) *process, replace func(*process)) {
	ctx, stopReviewing := context.WithCancel(s.t.Context())
	var enough atomic.Bool
	var feeding, reviewing sync.WaitGroup
	feeding.Go(func() { s.feed(&enough) })
	reviewing.Go(func() { s.review(ctx) })
	defer reviewing.Wait()
	defer stopReviewing()

	random := rand.New(rand.NewPCG(*soakSeed, 2))
	pause := func() { time.Sleep(time.Duration(400+random.IntN(1200)) * time.Millisecond) }
	for kill := range *soakKills {
		pause()
		p := victim(random)
		switch kill % 8 {
		case 1, 2:
			s.down.Store(new([]string{"/v1/chat/completions", "/mcp"}[kill%2]))
			pause()
			s.down.Store(nil)
			pause()
		case 3:
			s.withFullDisk(p, pause)
			pause()
		}
		_ = p.cmd.Process.Signal(syscall.SIGKILL) // a full disk may have ended it
		p.wait()
		replace(p)
	}
	enough.Store(true)
	feeding.Wait()
	s.check()
}

func TestSoakEmbedded(t *testing.T) {
	s := newSoak(homeOnSmallDisk(t, soakConfig), "soak")
	engine := s.startEngine()
	s.endure(func(*rand.Rand) *process { return engine }, func(*process) {
		require.NoError(t, os.RemoveAll(s.dir+"/engine.json"))
		engine = s.startEngine()
	})
}

func TestSoakClustered(t *testing.T) {
	c := newCluster(t, soakConfig)
	s := newSoak(c.home, c.name)
	members := []*process{s.startEngine(), s.worker(), s.worker()}
	s.logs = append(s.logs, members[1:]...)
	s.endure(func(random *rand.Rand) *process { return members[random.IntN(len(members))] }, func(dead *process) {
		if at := slices.Index(members, dead); at == 0 {
			members[0] = s.startEngine()
		} else {
			members[at] = s.worker()
			s.logs = append(s.logs, members[at])
		}
	})
}
