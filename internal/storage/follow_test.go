package storage

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"google.golang.org/grpc"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

// lossyStream loses some of what etcd sends.
type lossyStream struct {
	grpc.ClientStream
	loses func(*pb.WatchResponse) bool
}

func (s lossyStream) RecvMsg(m any) error {
	for {
		if err := s.ClientStream.RecvMsg(m); err != nil || !s.loses(m.(*pb.WatchResponse)) {
			return err
		}
	}
}

// lose has the Store's watch streams, which are numbered from 1, lose some responses.
func (f *fixture) lose(loses func(stream int32, resp *pb.WatchResponse) bool) {
	var opened atomic.Int32
	intercept := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, opts...)
		if err != nil || !strings.HasSuffix(method, "/Watch") {
			return stream, err
		}
		n := opened.Add(1)
		return lossyStream{stream, func(resp *pb.WatchResponse) bool { return loses(n, resp) }}, nil
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: f.etcd.Endpoints, DialOptions: []grpc.DialOption{grpc.WithChainStreamInterceptor(intercept)}})
	must(f.t, err)
	client.KV = namespace.NewKV(client.KV, prefix)
	f.Close()
	f.client = client
}

func firstIsSilent(stream int32, resp *pb.WatchResponse) bool { return stream == 1 && !resp.Created }

func TestTheMirrorRenewsASilentWatch(t *testing.T) {
	for name, loses := range map[string]func(int32, *pb.WatchResponse) bool{
		"after it was opened": firstIsSilent,
		"from the start":      func(stream int32, _ *pb.WatchResponse) bool { return stream == 1 },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.put("decommissions/disabled", "true")
			f.lose(loses)
			m := f.mirror(never)

			// A deletion leaves no key with a later revision.
			_, err := f.etcd.Client.Delete(f.ctx, prefix+"decommissions/disabled")
			must(t, err)
			f.wakes(m, func(st *state.State, err error) bool { return err == nil && !paused(st, err) })

			f.put("decommissions/disabled", "true")
			f.wakes(m, paused)
		})
	}
}

func TestTheMirrorFailsFromASilentWatchUntilItHasReadAgain(t *testing.T) {
	f := setUp(t)
	f.lose(firstIsSilent)
	m := &Mirror{store: f.Store, image: newImage(), advanced: make(chan struct{})}
	must(t, f.refresh(f.ctx, m.image))
	f.put("decommissions/disabled", "true")

	m.follow(f.ctx, never, m.image.Revision)

	_, err := m.State(f.ctx)
	wantError(t, err, errSilent)
}

func TestAWatchWithNothingToSayIsNotSilent(t *testing.T) {
	f := setUp(t)
	// As behind etcd's gRPC proxy, no progress is reported.
	var asked atomic.Int32
	f.lose(func(_ int32, resp *pb.WatchResponse) bool {
		progress := !resp.Created && !resp.Canceled && len(resp.Events) == 0
		if progress {
			asked.Add(1)
		}
		return progress
	})
	after := f.put("decommissions/disabled", "true")
	seen, ended := errors.New("seen"), make(chan error, 1)
	go func() { ended <- f.Store.follow(f.ctx, "", after, func([]*clientv3.Event) error { return seen }) }()

	for round := range int32(2) {
		_, err := f.etcd.Client.Put(f.ctx, "/another/key", "")
		must(t, err)
		f.until("progress is asked for", func() bool { return asked.Load() > round || len(ended) > 0 })
	}
	f.put("decommissions/disabled", "false")

	wantError(t, <-ended, seen)
}

func TestAWatchThatIsAheadOfEtcdEnds(t *testing.T) {
	f := setUp(t)
	wantError(t, f.Store.follow(f.ctx, "", 1_000_000, func([]*clientv3.Event) error { return nil }), errRewound)
}

func TestRecordsAreFollowedPastASilentWatch(t *testing.T) {
	f := setUp(t)
	f.lose(firstIsSilent)
	written := f.put(numbered(prefixRecords, 1), `{"id":"1"}`)
	seen := errors.New("seen")

	wantError(t, f.FollowRecords(f.ctx, written-1, func(*cked.Record) error { return seen }), seen)
}
