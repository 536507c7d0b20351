package program

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// reaperName is the name under which this executable runs as the reaper: a second process, which
// kills the process groups of the running programs once the server has died. A server that gets
// SIGKILL cannot do that itself, and there may be no shell to do it.
const reaperName = "cked-reaper"

// reaperStart bounds how long the reaper may take to say that it is ready.
const reaperStart = 30 * time.Second

// This is not left to main, so that it holds for every program that embeds the server.
func init() {
	if len(os.Args) == 1 && os.Args[0] == reaperName {
		reap()
		os.Exit(0)
	}
}

// reap reads the ID of each group that starts, and its negative when that ends. Its input ends
// when the server does.
func reap() {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	fmt.Println("ready")
	groups := map[int]bool{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		// To kill, group 1 would stand for every process.
		if group, _ := strconv.Atoi(lines.Text()); group > 1 {
			groups[group] = true
		} else {
			delete(groups, -group)
		}
	}
	for group := range groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

// reaper is the server's side of that process.
type reaper struct {
	mu     sync.Mutex
	groups map[int]bool
	// process and input are nil while none runs.
	process *os.Process
	input   io.Writer
}

var theReaper = reaper{groups: map[int]bool{}}

// ensure starts the process unless it runs.
func (r *reaper) ensure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process != nil {
		return nil
	}
	if err := r.start(); err != nil {
		return fmt.Errorf("cannot start %s, which ends it should the server die: %w", reaperName, err)
	}
	return nil
}

func (r *reaper) start() error {
	self, err := executable()
	if err != nil {
		return err
	}
	// In a group of its own, it outlives a signal to the server's group.
	cmd := &exec.Cmd{Path: self, Args: []string{reaperName}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	for group := range r.groups {
		fmt.Fprintln(input, group)
	}
	late := time.AfterFunc(reaperStart, func() { _ = cmd.Process.Kill() })
	defer late.Stop()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("it did not get ready: %w", cmd.Wait())
	}
	r.process, r.input = cmd.Process, input
	go r.replace(cmd)
	return nil
}

// replace waits for the process, which ends only if someone kills it, and starts another.
func (r *reaper) replace(cmd *exec.Cmd) {
	_ = cmd.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.process, r.input = nil, nil
	if len(r.groups) > 0 {
		// If this fails, the next program tries again and reports it.
		_ = r.start()
	}
}

// watch has a process group killed if the server dies before it calls release.
func (r *reaper) watch(group int) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups[group] = true
	r.tell(group)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.groups, group)
		r.tell(-group)
	}
}

// tell may fail in silence: the process has then died, and the next one is told of every group.
func (r *reaper) tell(group int) {
	if r.process == nil {
		_ = r.start()
		return
	}
	fmt.Fprintln(r.input, group)
}
