package kube

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Most of a Pod or a Node is of no use to the view, and decoding it is most of what a large cluster
// costs. So these fields are cut from the protobuf before it is decoded.
var (
	unusedInPod = []string{
		"ObjectMeta.ManagedFields",
		"Spec.ServiceAccountName,DeprecatedServiceAccount,SchedulerName,DNSPolicy,DNSConfig,SecurityContext,ImagePullSecrets",
		"Spec.Containers,InitContainers.Image,ImagePullPolicy,Command,Args,Env,EnvFrom,SecurityContext",
		"Spec.Containers,InitContainers.LivenessProbe,ReadinessProbe,StartupProbe,Lifecycle,TerminationMessagePath,TerminationMessagePolicy",
		"Spec.Containers,InitContainers.Resources.Limits",
		"Spec.Volumes.VolumeSource.ConfigMap,Secret,Projected,DownwardAPI",
		"Status.HostIP,HostIPs,PodIP,PodIPs,QOSClass",
		"Status.Conditions.LastProbeTime",
		"Status.ContainerStatuses,InitContainerStatuses.Image,ImageID,ContainerID,LastTerminationState,VolumeMounts,User",
		"Status.ContainerStatuses,InitContainerStatuses.State.Running",
	}
	unusedInNode = []string{"ObjectMeta.ManagedFields", "Status.Images"}

	prunedKinds = []prunedKind{
		pruned[corev1.Pod]("", unusedInPod), pruned[corev1.PodList]("Items.", unusedInPod),
		pruned[corev1.Node]("", unusedInNode), pruned[corev1.NodeList]("Items.", unusedInNode),
	}
)

// newPruningClient returns a client of the core group whose Pods and Nodes lack those fields.
func newPruningClient(config *rest.Config, client *http.Client) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = pruningSerializer{scheme.Codecs.WithoutConversion()}
	return rest.RESTClientForConfigAndClient(config, client)
}

type pruningSerializer struct{ runtime.NegotiatedSerializer }

func (s pruningSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return pruningDecoder{s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type pruningDecoder struct{ whole runtime.Decoder }

// pruneBuffers may be used again at once, because the decoder copies what it keeps.
var pruneBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Decode leaves JSON, other kinds and whatever is malformed to the decoder as they are.
func (d pruningDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	for _, kind := range prunedKinds {
		if body, found := bytes.CutPrefix(data, kind.head); found {
			buffer := pruneBuffers.Get().(*[]byte)
			defer pruneBuffers.Put(buffer)
			if short, ok := kind.cuts.apply(append((*buffer)[:0], kind.head...), body); ok {
				*buffer, data = short, short
			}
			break
		}
	}
	return d.whole.Decode(data, defaults, into)
}

// prunedKind is how the encoding of one kind begins, and what to cut from the rest.
type prunedKind struct {
	head []byte
	cuts cuts
}

// cuts holds what to do with each field of a message, by its number. The fields past its end are kept.
type cuts []cut

// cut drops a field, or else has what to cut from within it. The zero value keeps it whole.
type cut struct {
	drop   bool
	within cuts
}

// pruned reads paths of Go field names. A step of a path may name several, with commas between them.
func pruned[T any](prefix string, paths []string) prunedKind {
	t, within := reflect.TypeFor[T](), cuts{}
	for _, path := range paths {
		within.add(t, strings.Split(prefix+path, "."))
	}
	// The envelope is a magic number, and then a runtime.Unknown with the kind in field 1 and the object in field 2.
	kind, _ := (&runtime.TypeMeta{APIVersion: "v1", Kind: t.Name()}).Marshal()
	return prunedKind{append([]byte{'k', '8', 's', 0, 1<<3 | lengthDelimited, byte(len(kind))}, kind...), cuts{2: {within: within}}}
}

func (c *cuts) add(t reflect.Type, path []string) {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	for name := range strings.SplitSeq(path[0], ",") {
		field, _ := t.FieldByName(name)
		number, _ := strconv.Atoi(strings.Split(field.Tag.Get("protobuf"), ",")[1])
		*c = append(*c, make(cuts, max(number+1-len(*c), 0))...)
		if its := &(*c)[number]; len(path) == 1 {
			its.drop = true
		} else {
			its.within.add(field.Type, path[1:])
		}
	}
}

// The wire types of protobuf that Kubernetes uses.
const (
	varint          = 0
	lengthDelimited = 2
)

// apply appends to out what is left of a message. It returns false if it cannot read that.
func (c cuts) apply(out, message []byte) (_ []byte, ok bool) {
	for len(message) > 0 {
		tag, tagEnd := binary.Uvarint(message)
		value, width := binary.Uvarint(message[max(tagEnd, 0):])
		start, wireType := tagEnd+width, tag&7
		if tagEnd <= 0 || width <= 0 || wireType != varint && (wireType != lengthDelimited || value > uint64(len(message)-start)) {
			return nil, false
		}
		end := start
		if wireType == lengthDelimited {
			end += int(value)
		}
		var its cut
		if tag>>3 < uint64(len(c)) && wireType == lengthDelimited {
			its = c[tag>>3]
		}
		switch {
		case its.drop:
		case its.within == nil:
			out = append(out, message[:end]...)
		default:
			at := len(out) + start
			if out, ok = its.within.apply(append(out, message[:start]...), message[start:end]); !ok {
				return nil, false
			}
			putPadded(out[at-width:at], len(out)-at)
		}
		message = message[end:]
	}
	return out, true
}

// putPadded writes a varint that fills its place, so that nothing has to be moved when a length shrinks.
func putPadded(place []byte, n int) {
	for i := range place {
		place[i], n = byte(n)|0x80, n>>7
	}
	place[len(place)-1] &^= 0x80
}
