package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/cybozu-go/well"

	"github.com/cked/cked/server"
)

// serve runs the engine and its HTTP servers until ctx ends or one of them fails.
func serve(ctx context.Context, s *server.Server, o *options, startup *startup) error {
	env := well.NewEnvironment(ctx)
	if err := listen(env, "--http", o.http, s.Handler()); err != nil {
		return err
	}
	// A malformed address is for listen to report.
	host, _, _ := net.SplitHostPort(o.dashboard)
	if err := listen(env, "--dashboard", o.dashboard, s.Dashboard(ctx, append(o.dashboardHosts, host)...)); err != nil {
		return err
	}
	env.Go(s.Run)
	env.Go(func(ctx context.Context) error {
		startup.finish(ctx, s)
		return nil
	})
	env.Stop()
	return env.Wait()
}

func listen(env *well.Environment, flag, address string, handler http.Handler) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with %s, or none with %s \"\"", err, flag, flag)
	}
	slog.Info("listening", "flag", flag, "address", listener.Addr().String())
	s := &well.HTTPServer{Env: env, ShutdownTimeout: time.Second, Server: &http.Server{Handler: handler}}
	return s.Serve(listener)
}
