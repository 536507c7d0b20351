// Command step is a cked server with a step of its own: it labels each node before its drain, for
// other controllers to see. Its one argument is the config file.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/cked/cked"
	"github.com/cked/cked/server"
)

// announce is both the Operator and its one command.
type announce struct {
	entry   *cked.Entry
	started bool
}

func (a *announce) Name() string          { return "announce-node" }
func (a *announce) Targets() []string     { return []string{a.entry.Node} }
func (a *announce) Command() cked.Command { return cked.Command{Name: "label", Target: a.entry.Node} }

func (a *announce) NextCommand() cked.Commander {
	if a.started {
		return nil
	}
	a.started = true
	return a
}

func (a *announce) Run(ctx context.Context, inf cked.Infrastructure, _ string) error {
	node, err := inf.Nodes().Get(ctx, a.entry.Node)
	if err != nil || !a.entry.Machine.Is(node) {
		return err
	}
	labelled := node.DeepCopy()
	labelled.Labels["example.com/state"] = "leaving"
	_, err = inf.Nodes().Patch(ctx, node, labelled)
	return err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: step CONFIG_FILE")
	}
	step := cked.Step{Name: "announce", Next: func(e *cked.Entry) (cked.Operator, *cked.Blocker) {
		return &announce{entry: e}, nil
	}}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	if err := server.Run(ctx, server.Config{ConfigFile: os.Args[1]}, server.WithStep(cked.PreDrain, step)); err != nil {
		log.Fatal(err)
	}
}
