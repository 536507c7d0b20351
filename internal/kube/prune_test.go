package kube

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/test/testcluster/large"
)

var wholeDecoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func encoded(t testing.TB, object runtime.Object) []byte {
	data, err := runtime.Encode(scheme.Codecs.EncoderForVersion(wholeDecoder, corev1.SchemeGroupVersion), object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// bothWays decodes an object whole, and pruned.
func bothWays[T runtime.Object](t *testing.T, object T) (whole, short T) {
	data := encoded(t, object)
	decode := func(decoder runtime.Decoder) T {
		decoded, err := runtime.Decode(decoder, data)
		if err != nil {
			t.Fatal(err)
		}
		return decoded.(T)
	}
	return decode(wholeDecoder), decode(pruningDecoder{wholeDecoder})
}

func TestPruningLeavesAllThatTheViewKeeps(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.1).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(1000), resource.DecimalSI)
		},
		func(*metav1.TypeMeta, randfill.Continue) {},
	)
	for range 30 {
		var pods corev1.PodList
		var nodes corev1.NodeList
		filler.Fill(&pods)
		filler.Fill(&nodes)
		wholePods, shortPods := bothWays(t, &pods)
		for i := range pods.Items {
			_, alone := bothWays(t, &pods.Items[i])
			for _, short := range []*corev1.Pod{&shortPods.Items[i], alone} {
				if got, want := live.PodOf(short), live.PodOf(&wholePods.Items[i]); !reflect.DeepEqual(got, want) || short.ManagedFields != nil {
					t.Fatalf("the pruned pod has %d managed fields, and gives\n%+v\nwant none, and\n%+v", len(short.ManagedFields), got, want)
				}
			}
		}
		wholeNodes, shortNodes := bothWays(t, &nodes)
		for i := range nodes.Items {
			short := &shortNodes.Items[i]
			if got, want := live.NodeOf(short), live.NodeOf(&wholeNodes.Items[i]); !reflect.DeepEqual(got, want) || short.Status.Images != nil {
				t.Fatalf("the pruned Node has %d images, and gives\n%+v\nwant none, and\n%+v", len(short.Status.Images), got, want)
			}
		}
		if !reflect.DeepEqual(shortPods.ListMeta, wholePods.ListMeta) {
			t.Fatalf("the pruned list has %+v; want %+v", shortPods.ListMeta, wholePods.ListMeta)
		}
	}
}

func TestATruncatedPodIsRefusedAsItWouldBeWhole(t *testing.T) {
	data := encoded(t, large.Cluster{Nodes: large.MinNodes}.Pod(0, 5))
	for end := 0; end < len(data); end += 7 {
		_, want := runtime.Decode(wholeDecoder, data[:end])
		if _, got := runtime.Decode(pruningDecoder{wholeDecoder}, data[:end]); (got == nil) != (want == nil) {
			t.Fatalf("the first %d bytes give the error %v; want %v", end, got, want)
		}
	}
}

// BenchmarkPodEvent times what the view does with a changed pod, beside merely decoding it.
func BenchmarkPodEvent(b *testing.B) {
	data := encoded(b, large.Cluster{Nodes: large.MinNodes}.Pod(0, 5))
	view, trimmer := live.NewView(), new(live.Trimmer)
	for name, decoder := range map[string]runtime.Decoder{"bare": wholeDecoder, "cked": pruningDecoder{wholeDecoder}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				pod, err := runtime.Decode(decoder, data)
				if err != nil {
					b.Fatal(err)
				}
				if name == "cked" {
					view.Pods.Put(trimmer.PodOf(pod.(*corev1.Pod)))
				}
			}
		})
	}
}
