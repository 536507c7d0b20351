package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/cli/remote"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/rules/requests"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/storage/embedded"
)

var errNoLeader = errors.New("no cked server leads on this etcd; start `cked` with the same --config, or do without one: `cked decommission NODE...`, `cked maintenance start NODE...`")

// app holds the flags that every command takes.
type app struct {
	flags  *config.Flags
	format format
	// by is the user's name for the record, if it is not that of the account.
	by string
	// settings is set by settingsFlag.
	settings settingsFile
	// allowUnknownKeys is set by withParserFlags.
	allowUnknownKeys bool
}

// session is one run of a command. It connects to etcd and Kubernetes when first asked to.
type session struct {
	*app
	ctx      context.Context
	in       io.Reader
	out, err io.Writer
	// commandFlags are all the flags of the command line, and input is what readFile has read.
	commandFlags *pflag.FlagSet
	input        *inputFile

	config *config.Config
	store  *storage.Store
	// remote is set, in place of store, when the command works on NodeRequests.
	remote *remote.Store
	// visit is set while the command keeps an embedded etcd up.
	visit *embedded.Visit
	// state is what open or reload last read.
	state  *state.State
	kube   *kube.Client
	target config.Target
	// oneCommand says that the command brings its own engine.
	oneCommand bool
}

type runner func(cmd *cobra.Command, args []string) error

// unopened runs a command that may do without etcd.
func (a *app) unopened(run func(s *session, args []string) error) runner {
	return func(cmd *cobra.Command, args []string) error {
		s := &session{app: a, ctx: cmd.Context(), in: cmd.InOrStdin(), out: cmd.OutOrStdout(), err: cmd.ErrOrStderr(), commandFlags: cmd.Flags()}
		defer s.close()
		return run(s, args)
	}
}

// run runs a command on the stored state.
func (a *app) run(run func(s *session, args []string) error) runner {
	return a.runAfter((*session).openStateOnly, run)
}

func (a *app) runAfter(open func(*session) error, run func(s *session, args []string) error) runner {
	return a.unopened(func(s *session, args []string) error {
		if err := readFileFlag(s); err != nil {
			return err
		}
		if err := open(s); err != nil {
			return err
		}
		return run(s, args)
	})
}

func (s *session) reload() (err error) {
	if s.state, err = s.entryStore().Load(s.ctx); err == nil {
		s.state = s.state.WithSettings(s.settings.cluster)
	}
	return err
}

// retry runs a write again, on fresh state, for as long as someone else gets in first.
func (s *session) retry(write func() error) error {
	for {
		if err := write(); !errors.Is(err, cked.ErrChanged) {
			return err
		}
		if err := s.reload(); err != nil {
			return err
		}
	}
}

func (s *session) needLeader() error {
	if s.remote != nil {
		return s.remote.Down()
	}
	if s.state.Leader == "" {
		return errNoLeader
	}
	return standingBy(s.state)
}

// needServer is needLeader for a new request, which a one-command run would leave lying.
func needServer(s *session) error {
	if s.state.Status != nil && s.state.Status.OneCommand {
		return errors.New("only a `cked decommission` is running on this etcd, and it works on its own nodes alone; start `cked`, or run `cked decommission NODE...` beside it")
	}
	return s.needLeader()
}

func (s *session) warnIfLeaderless() {
	switch {
	case s.remote != nil && s.remote.Unanswered():
		fmt.Fprintln(s.err, "The server has not answered yet. This is stored, and takes effect when it does.")
	case s.remote != nil || s.oneCommand || needServer(s) == nil:
	case s.state.Leader != "":
		fmt.Fprintln(s.err, "Only a `cked decommission` is running. For other nodes than its own, this takes effect when a server leads.")
	default:
		fmt.Fprintln(s.err, "No server leads now. This takes effect when one does.")
	}
	if why := s.state.StandingBy(); why != nil {
		fmt.Fprintf(s.err, "This takes no effect for now: %s.\n", why.Message)
	}
}

// connect reaches Kubernetes, and refuses another cluster than the one that the state is bound to.
func (s *session) connect() error {
	if s.kube != nil {
		return nil
	}
	access, err := s.flags.Kubernetes()
	if err != nil {
		return err
	}
	client, err := kube.Connect(s.ctx, access)
	if err == nil && s.store != nil {
		err = s.store.CheckBinding(s.ctx, client.UID)
	}
	if err == nil {
		s.kube, s.target = client, s.flags.Target()
	}
	return err
}

// view reads the live cluster: all of it, or else only the Nodes.
func (s *session) view(whole bool) (*live.View, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	if whole {
		return wholeView(s)
	}
	return s.kube.NodeView(s.ctx)
}

// nodesIfReachable is for a command that has to work while Kubernetes is down. It then gets an empty view.
func nodesIfReachable(s *session) *live.View {
	brief := *s
	ctx, cancel := context.WithTimeout(s.ctx, 3*time.Second)
	defer cancel()
	brief.ctx = ctx
	view, err := brief.view(false)
	if err != nil {
		return live.NewView()
	}
	return view
}

// viewForPlan reads all that a plan needs. Unless a person is to confirm the plan, a command goes on
// with the Nodes alone if it cannot, as when its user may not list pods.
func viewForPlan(s *session, required bool) (view *live.View, whole bool, err error) {
	// A plan takes the server's settings and all of its entries.
	if s.remote != nil {
		view, err = s.view(false)
		return view, false, err
	}
	view, unreadable := s.view(true)
	if unreadable == nil || required || s.kube == nil {
		return view, unreadable == nil, unreadable
	}
	if view, err = s.view(false); err == nil {
		fmt.Fprintf(s.err, "The plan cannot be shown: %v\n", unreadable)
	}
	return view, false, err
}

// actor returns whoever runs the command, for the timelines.
func (s *session) actor() requests.Actor {
	if s.remote != nil {
		return requests.Actor{At: time.Now(), By: s.remote.User}
	}
	name := strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return requests.Actor{At: time.Now(), By: cmp.Or(oneLine(s.by), os.Getenv("SUDO_USER"), name) + "@" + host}
}

// interactive reports whether there is a person to ask.
func (s *session) interactive() bool {
	in, _ := s.in.(*os.File)
	return isTerminal(in) && (terminalOf(s.out) != nil || terminalOf(s.err) != nil)
}

// prompter is where a question and its grounds are shown: never a pipe.
func (s *session) prompter() io.Writer {
	if terminalOf(s.out) != nil {
		return s.out
	}
	return s.err
}

// confirm asks a question whose default answer is no.
func (s *session) confirm(question string) error {
	fmt.Fprintf(s.prompter(), "\n%s [y/N] ", question)
	// A person may take any time to answer, and others may want the data directory meanwhile.
	visited := s.visit != nil
	s.leave()
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if yes := slices.Contains([]string{"y", "yes"}, answer); yes && visited {
			return s.join()
		} else if yes {
			return nil
		}
	case <-s.ctx.Done():
		fmt.Fprintln(s.prompter())
	}
	return errors.New("not confirmed; nothing was changed")
}
