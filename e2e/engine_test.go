package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

var (
	oneStep      = "name: one-step\nsteps: [{id: only, task: " + rig.Token(rig.Turn{Text: "hello"}) + "}]"
	gateThenStep = "name: gate-then-step\nsteps: [{id: ask, kind: gate, task: 'Go on?'}, {id: then, depends_on: [ask], task: " +
		rig.Token(rig.Turn{Text: "went on"}) + "}]"
)

// finishGate approves the gate of gateThenStep and checks the run's end.
func (h *home) finishGate(waiting *ontology.Envelope) {
	h.t.Helper()
	require.Equal(h.t, ontology.Waiting, waiting.Status)
	h.ok("approve", waiting.ApprovalRequest.ApprovalID)
	require.Equal(h.t, ontology.Completed, h.wait(waiting.RunID).Status)
	assert.Contains(h.t, h.ok("output", string(waiting.RunID)), "went on")
	h.ok("verify", string(waiting.RunID))
}

func TestEngineLifeCycle(t *testing.T) {
	t.Parallel()
	h := newHome(t, "token: ${SECRET}").with("SECRET=the-first-token-of-this-home")

	racing := []*process{h.spawn("runs"), h.spawn("runs"), h.spawn("runs")}
	for _, command := range racing {
		assert.Zero(t, command.wait().code, "commands that race share one engine")
	}
	first := h.engine()
	assert.Contains(t, h.refused("serve").Message, "already running")
	files, err := os.ReadDir(h.dir)
	require.NoError(t, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			assert.Zero(t, info.Mode()&0o077, "others may use %s", file.Name())
		}
	}

	h.run(oneStep)
	assert.Equal(t, first.PID, h.engine().PID, "nothing has changed")
	h = h.with("SECRET=the-second-token-of-this-home")
	h.ok("runs")
	assert.Equal(t, first.PID, h.engine().PID, "only commands that start work restart it")
	h.run(oneStep)
	second := h.engine()
	assert.NotEqual(t, first.PID, second.PID, "a secret has changed")

	upgraded := h.command("run", "one-step")
	upgraded.Path = filepath.Join(h.work, "tidemark")
	require.NoError(t, exec.Command("cp", binary(t), upgraded.Path).Run())
	assert.Zero(t, launch(t, upgraded).wait().code)
	third := h.engine()
	assert.NotEqual(t, second.PID, third.PID, "the binary has changed")

	h.configure("modles: {}")
	assert.Contains(t, h.cli("run", "one-step").stderr, "modles")
	assert.Equal(t, third.PID, h.engine().PID, "the new config does not load")

	assert.True(t, cliJSON[map[string]bool](h, "stop")["stopped"])
	assert.NoFileExists(t, filepath.Join(h.dir, "engine.json"))
	assert.False(t, cliJSON[map[string]bool](h, "stop")["stopped"])
	assert.Contains(t, h.refused("runs").Message, `config.yaml:1`)

	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	h.configure("listen: " + busy.Addr().String())
	assert.Contains(t, h.refused("runs").Message, "already in use", "a background start reports its error")
}

func TestAnUnusableConfigLeavesTheEngineRunning(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	h.run(oneStep)
	healthy := h.engine().PID
	for config, complaint := range map[string]string{
		`policy: [{tools: "*", tier: auto, when: nope}]`:               "policy rule 1: when:",
		`models: {default: {base_url: "$RIG/v1", extra_body: {n: 2}}}`: `extra_body may not set "n"`,
	} {
		h.configure(config)
		assert.Contains(t, h.expect(0, "run", "one-step").stderr, complaint)
		assert.Contains(t, h.refused("key", "rotate").Message, complaint)
		assert.Equal(t, healthy, h.engine().PID)
	}
}

func TestEngineExitsWhenIdle(t *testing.T) {
	t.Parallel()
	h := newHome(t, "worker: {idle_exit: 1s}")
	slow := h.start("name: slow\nsteps: [{id: only, task: " + rig.Token(rig.Turn{Text: "hello", DelayMS: 4000}) + "}]")
	info := h.engine()
	eventually(t, "the engine has exited", func() bool { return !alive(info.PID) })
	assert.Equal(t, ontology.Completed, h.envelope("status", string(slow)).Status, "it stayed for the run")
	assert.Equal(t, 1, h.rig.Counts().Model)
}

func TestEngineEndsWithItsHome(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	orphan := h.engine()
	require.NoError(t, os.Rename(h.dir, h.dir+".old"))
	require.NoError(t, os.Mkdir(h.dir, 0o700))
	h.configure("")
	successor := h.engine()
	eventually(t, "the first engine has exited", func() bool { return !alive(orphan.PID) })
	assert.Equal(t, ontology.Completed, h.run(oneStep).Status)
	assert.Equal(t, successor.PID, h.engine().PID, "the first engine left the new home alone")
}

func TestTemporalClientOutlivesARestart(t *testing.T) {
	t.Parallel()
	h := newHome(t, "temporal: {listen: '0.0.0.0:7233'}")
	assert.Contains(t, h.refused("runs").Message, "must be on loopback")
	// Below the range that the kernel gives out, so that no other test takes it during the restart.
	h.configure(fmt.Sprintf("temporal: {listen: '127.0.0.1:%d'}", 20_000+os.Getpid()%10_000))
	waiting, temporal := h.run(gateThenStep), h.temporal()
	h.kill()
	h.engine()
	eventually(t, "the same client is answered", func() bool {
		_, err := temporal.DescribeWorkflowExecution(t.Context(), string(waiting.RunID), "")
		return err == nil
	})
}

func TestKeys(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	waiting := h.run(gateThenStep)
	assert.Len(t, cliJSON[map[string][]string](h, "key", "rotate")["keys"], 2)
	h.ok("stop")

	file := filepath.Join(h.dir, "key")
	both, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.Remove(file))
	assert.Contains(t, h.refused("runs").Message, file)
	assert.NoFileExists(t, file, "a missing key is never replaced")
	for _, wrong := range []string{seal.GenerateKey(), strings.Fields(string(both))[0]} {
		require.NoError(t, os.WriteFile(file, []byte(wrong), 0o600))
		assert.Contains(t, h.refused("runs").Message, "deployment key")
	}
	require.NoError(t, os.WriteFile(file, both, 0o600))
	h.finishGate(waiting)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	waiting := h.run(gateThenStep)
	file := filepath.Join(h.work, "backup.tar.gz")
	h.ok("backup", file)
	_, running := h.running()
	assert.True(t, running, "the engine starts again")
	assert.Contains(t, h.refused("backup", file).Message, "exists")
	assert.Contains(t, h.refused("restore", file).Message, "already holds a journal")
	h.kill()
	killed := filepath.Join(h.work, "after-kill.tar.gz")
	h.ok("backup", killed)

	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, source := range []string{file, killed} {
		restored := newHome(t, "")
		assert.Contains(t, restored.refused("restore", h.write("cut.tar.gz", string(whole[:len(whole)-4]))).Message, "not a whole")
		restored.ok("restore", source)
		restored.finishGate(waiting)
		restored.kill()
	}
}

func TestCopyGraphIntoNeo4j(t *testing.T) {
	t.Parallel()
	address := realService(t, "TIDEMARK_TEST_NEO4J")
	h := newHome(t, "")
	before := h.run("name: copied\nsteps: [{id: only, tools: [rig/echo], task: " + rig.Token(rig.Calling("echo", "{}")) + "}]")
	h.configure(`graph: {url: "` + address + `", password: "${TIDEMARK_TEST_NEO4J_PASSWORD}"}`)
	require.Zero(t, recordedCalls(t, before.TraceID))
	for range 2 {
		assert.Positive(t, cliJSON[map[string]int](h, "copy-graph")["edges"])
		assert.Equal(t, 1, recordedCalls(t, before.TraceID))
	}
	h.ok("verify", string(before.RunID))
	after := h.envelope("run", "copied")
	eventually(t, "new runs go to Neo4j", func() bool { return recordedCalls(t, after.TraceID) == 1 })
}

func TestAScheduleKeepsTheEngineUp(t *testing.T) {
	t.Parallel()
	h := newHome(t, "worker: {idle_exit: 1s}")
	slow := h.start("name: slow\nsteps: [{id: only, task: " + rig.Token(rig.Turn{Text: "hello", DelayMS: 600_000}) + "}]")
	info, schedules := h.engine(), h.temporal().ScheduleClient()
	schedule, err := schedules.Create(t.Context(), client.ScheduleOptions{
		ID: "yearly", Spec: client.ScheduleSpec{CronExpressions: []string{"0 0 29 2 *"}},
		Action: &client.ScheduleWorkflowAction{Workflow: ontology.WorkflowRun, TaskQueue: ontology.TaskQueue},
	})
	require.NoError(t, err)
	eventually(t, "Temporal lists the schedule", func() bool {
		listed, err := schedules.List(t.Context(), client.ScheduleListOptions{Query: `ScheduleId = "yearly"`})
		return err == nil && listed.HasNext()
	})
	h.ok("cancel", string(slow))
	assert.Never(t, func() bool { return !alive(info.PID) }, 4*time.Second, 100*time.Millisecond)
	require.NoError(t, schedule.Pause(t.Context(), client.SchedulePauseOptions{}))
	eventually(t, "the engine has exited", func() bool { return !alive(info.PID) })
}
