// Command ckecli drives a cked server.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/cked/cked/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is stuck reading its input.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
