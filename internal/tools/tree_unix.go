//go:build unix

package tools

import (
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"sync"
	"syscall"
)

// watchdog reads a process group's id, waits for the end of its input, and ends
// the group. The kernel closes that input however the worker dies. Pdeathsig
// would reach only a wrapper script, and not the server behind it.
const watchdog = `trap '' HUP INT TERM; read -r group || exit; read -r _; kill -TERM "-$group" && sleep 1; kill -KILL "-$group"`

// tree is a process group that does not outlive the worker.
type tree struct {
	group int
	// kill ends the group at once, and then its watchdog.
	kill func()
}

// startTree starts cmd in a session of its own, out of reach of the terminal's
// Ctrl-C: the worker stops its servers last.
func startTree(cmd *exec.Cmd, log *slog.Logger) (*tree, error) {
	dog := exec.Command("/bin/sh", "-c", watchdog, "tidemark-watchdog")
	dog.Env, dog.Dir = []string{"PATH=/usr/bin:/bin"}, "/"
	dog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	leash, err := dog.StdinPipe()
	if err != nil {
		return nil, err
	}
	dismiss := func() {
		_ = dog.Process.Kill() // it can only have exited already
		_ = dog.Wait()
	}
	var notice io.Writer = leash
	if err := dog.Start(); err != nil {
		log.Warn("no watchdog for a stdio server: it may outlive a killed worker", "reason", err)
		dismiss, notice = func() {}, io.Discard
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		dismiss()
		return nil, err
	}
	t := &tree{group: cmd.Process.Pid}
	fmt.Fprintln(notice, t.group)
	t.kill = sync.OnceFunc(func() {
		t.signal(syscall.SIGKILL)
		dismiss()
	})
	return t, nil
}

func (t *tree) terminate() { t.signal(syscall.SIGTERM) }

func (t *tree) signal(signal syscall.Signal) {
	_ = syscall.Kill(-t.group, signal) // an empty group is what we want
}
