package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

var smallDisk = flag.String("soak.disk", "", "a file system of at most 2 GiB, for embedded homes, that tests may fill")

// homeOnSmallDisk is an ordinary home if -soak.disk is not given.
func homeOnSmallDisk(t *testing.T, config string) *home {
	if *smallDisk == "" {
		return newHome(t, config, rig.Options{})
	}
	root, err := os.MkdirTemp(*smallDisk, "")
	require.NoError(t, err)
	h, stop := openHome(t, root, config, rig.Options{})
	t.Cleanup(func() { stop(); require.NoError(t, os.RemoveAll(root)) })
	return h
}

// withFullDisk fills the home's disk for a while, if it is the small one. Otherwise it makes every write of the process to a file fail.
func (h *home) withFullDisk(p *process, during func()) {
	t := h.t
	if *smallDisk != "" && strings.HasPrefix(h.dir, filepath.Clean(*smallDisk)) {
		var disk unix.Statfs_t
		require.NoError(t, unix.Statfs(h.dir, &disk))
		free := disk.Bfree * uint64(disk.Bsize)
		require.LessOrEqual(t, free, uint64(2<<30), "-soak.disk is too large to fill")
		ballast := filepath.Join(h.work, "ballast")
		require.ErrorIs(t, os.WriteFile(ballast, make([]byte, free+64<<20), 0o600), unix.ENOSPC)
		during()
		require.NoError(t, os.Remove(ballast))
		return
	}
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	require.NoError(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	during()
	if err := unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &usual, nil); err != nil {
		require.ErrorIs(t, err, unix.ESRCH)
	}
}

func TestRunsGoOnWithoutARestartOnceTheDiskHasRoom(t *testing.T) {
	const runs, writes = 8, 20
	h := homeOnSmallDisk(t, "policy: [{tools: rig/note, tier: auto}]")
	engine := h.serve()
	note := rig.Calling("note", `{"text": "$n", "delay_ms": 50}`)
	note.Repeat = writes / 2
	agent := fmt.Sprintf("task: '%s', tools: [rig/note]", rig.Token(note, rig.Turn{Text: "done"}))
	h.define("{name: notes, steps: [{id: a, " + agent + "}, {id: b, depends_on: [a], " + agent + "}]}")
	var started []o.RunID
	for range runs {
		envelope, err := h.api().Start(t.Context(), o.RunRequest{Workflow: "notes"})
		require.NoError(t, err)
		started = append(started, envelope.RunID)
	}
	h.withFullDisk(engine, func() {
		eventually(t, "a write has failed", func() bool { return strings.Contains(engine.stderr.String(), "disk") })
		time.Sleep(time.Second) // for the other files to meet it too
	})
	for _, run := range started {
		require.Equal(t, o.Completed, h.wait(run).Status)
		h.ok("verify", string(run))
	}
	require.Equal(t, runs*writes, h.rig.Counts().ByTool["note"])
}

// A power cut may take Temporal's latest changes and leave the journal's. This takes whole steps of them.
func TestATemporalFileBehindTheJournalRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "slow")
	run := s.start(flow("{id: first, tool: slow/hang}", noting("second", "x", "depends_on: [first]"),
		"{id: gate, kind: gate, depends_on: [second]}", noting("last", "y", "depends_on: [gate]")))
	s.hanging("slow")
	live, earlier := s.snapshot("temporal.db")

	s.slow["slow"].Add("release")
	gate := s.request(s.wait(run), o.RequestGate)
	s.kill()
	require.NoError(t, errors.Join(os.Rename(earlier, live), os.Remove(live+"-wal"), os.Remove(live+"-shm")))

	s.ok("approve", gate)
	s.ends(run, o.Completed)
	require.Equal(t, 1, s.slow["slow"].Count("hang"))
	require.Equal(t, map[string]int{"note": 2}, s.rig.Counts().ByTool)
	s.ok("verify", string(run))
}
