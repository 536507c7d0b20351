package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
)

// bareRead lists all that a plan reads, side by side and in pages, and drops each object once it is decoded.
func bareRead(ctx context.Context, api kubernetes.Interface) error {
	group, ctx := errgroup.WithContext(ctx)
	for client, resources := range map[rest.Interface][]string{
		api.CoreV1().RESTClient():    {"nodes", "pods", "persistentvolumes", "persistentvolumeclaims", "namespaces", "services"},
		api.AppsV1().RESTClient():    {"deployments", "replicasets", "daemonsets", "statefulsets"},
		api.PolicyV1().RESTClient():  {"poddisruptionbudgets"},
		api.StorageV1().RESTClient(): {"volumeattachments", "csinodes"},
	} {
		for _, resource := range resources {
			pages := pager.New(cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()).ListWithContext)
			group.Go(func() error {
				return pages.EachListItem(ctx, metav1.ListOptions{}, func(runtime.Object) error { return nil })
			})
		}
	}
	return group.Wait()
}

// bareWatchVariable holds a kubeconfig, and makes this program a bare watch. That needs a process
// of its own, so that its CPU time can be told.
const bareWatchVariable = "CKED_BENCH_BARE_WATCH"

// watching is what a bare watch says once it is open.
const watching = "watching\n"

// bareWatch decodes each change of a pod, and drops it.
func bareWatch(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	pods := api.CoreV1().Pods(metav1.NamespaceAll)
	page, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, page.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	if err != nil {
		return err
	}
	fmt.Print(watching)
	return until(ctx, changes, func(watch.EventType, *corev1.Pod) (bool, error) { return false, nil })
}

// startBareWatch returns once the watch is open.
func (b *bed) startBareWatch(ctx context.Context) (*child.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd, log := child.Command(self), filepath.Join(filepath.Dir(b.cked.ConfigFile), "bare-watch.log")
	cmd.Env = []string{bareWatchVariable + "=" + b.Kubeconfig}
	process, err := child.Start(cmd, log, b.fail)
	if err != nil {
		return nil, err
	}
	b.cleanups = append(b.cleanups, process.Kill)
	return process, testcluster.Poll(ctx, "the bare watch to open", func() error {
		if said, err := os.ReadFile(log); string(said) != watching {
			return fmt.Errorf("it has said %q (%w)", said, err)
		}
		return nil
	})
}
