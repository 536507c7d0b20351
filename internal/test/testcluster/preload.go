package testcluster

import (
	"context"
	"fmt"
	"iter"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// preload stores objects as the API server would have.
func preload(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object]) error {
	const perTransaction = 100
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	commit := func(puts []clientv3.Op) {
		group.Go(func() error {
			_, err := etcd.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
	var puts []clientv3.Op
	for object := range objects {
		put, err := stored(object)
		if err != nil {
			return fmt.Errorf("encode a %T: %w", object, err)
		}
		if puts = append(puts, put); len(puts) == perTransaction {
			commit(puts)
			puts = nil
		}
		if ctx.Err() != nil {
			break
		}
	}
	commit(puts)
	return group.Wait()
}

var storageFormat = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func stored(object runtime.Object) (clientv3.Op, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return clientv3.Op{}, err
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	if resource.Resource == "nodes" {
		resource.Resource = "minions" // their name in etcd to this day
	}
	value, err := runtime.Encode(storageFormat, object)
	named := object.(metav1.Object)
	return clientv3.OpPut(path.Join("/registry", resource.Resource, named.GetNamespace(), named.GetName()), string(value)), err
}

// awaitPodCache returns once the API server has read the pods, until when it refuses to watch them.
func (c *Cluster) awaitPodCache(ctx context.Context) error {
	return Poll(ctx, "the API server to have read the pods", func() error {
		watcher, err := c.system.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err == nil {
			watcher.Stop()
		}
		return err
	})
}
