package live

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Mount is a volume in which a pod may keep data on its node. A volume that the pod's spec shows to
// hold none, such as /tmp or a socket, has no Mount.
type Mount struct {
	Volume string
	Source VolumeSource
	// HostPath is the directory on the node, if Source is HostPath.
	HostPath string
	// Claim is an index into the pod's Claims, if Source is PersistentVolume. Their names differ
	// between the replicas of a StatefulSet, which share one Spec.
	Claim int
	// Paths are where the pod's containers mount it.
	Paths []string
}

// VolumeSource is a kind of volume, as a pod's spec spells it.
type VolumeSource string

// The kinds of volume that can be on a node's disk.
const (
	EmptyDir         VolumeSource = "emptyDir"
	HostPath         VolumeSource = "hostPath"
	PersistentVolume VolumeSource = "persistentVolume"
)

var (
	// scratchTrees are where programs keep what they can do without. The last three hold
	// configuration that a sidecar writes afresh in each pod.
	scratchTrees = []string{
		"/tmp", "/var/tmp", "/run", "/var/run", "/var/cache",
		"/etc/prometheus/config_out", "/etc/alertmanager/config_out", "/etc/grafana/provisioning",
	}
	// systemTrees belong to the node's operating system, kubelet, runtime or network.
	systemTrees = []string{
		"/etc", "/proc", "/sys", "/dev", "/boot", "/run", "/var/run", "/var/log", "/bin", "/sbin", "/lib", "/lib64",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/src", "/usr/share/zoneinfo", "/usr/share/ca-certificates",
		"/var/lib/kubelet", "/var/lib/containerd", "/var/lib/docker/containers", "/var/lib/cni", "/opt/cni",
	}
	// systemDirs are the system's too, but applications do keep data in directories below them.
	systemDirs = []string{"/", "/tmp", "/usr", "/var/lib/docker"}

	meshSidecars = []string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "envoy-sidecar"}
)

func mountsOf(spec *corev1.PodSpec) (mounts []Mount) {
	claims := 0
	for i := range spec.Volumes {
		v := &spec.Volumes[i]
		m, holdsData := Mount{Volume: v.Name}, false
		switch {
		case v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault:
			uses := usesOf(spec, v.Name, isApplication)
			m.Source, m.Paths = EmptyDir, pathsOf(uses)
			holdsData = slices.ContainsFunc(uses, writes) && slices.ContainsFunc(m.Paths, func(p string) bool { return !under(p, scratchTrees) })
		case v.HostPath != nil:
			uses := usesOf(spec, v.Name, anyContainer)
			m.Source, m.HostPath, m.Paths = HostPath, v.HostPath.Path, pathsOf(uses)
			holdsData = slices.ContainsFunc(uses, func(use corev1.VolumeMount) bool {
				return writes(use) && !isSystemPath(v.HostPath, cmp.Or(use.SubPath, use.SubPathExpr))
			})
		case v.PersistentVolumeClaim != nil:
			uses := usesOf(spec, v.Name, anyContainer)
			m.Source, m.Claim, m.Paths = PersistentVolume, claims, pathsOf(uses)
			holdsData = !v.PersistentVolumeClaim.ReadOnly && slices.ContainsFunc(uses, writes)
			claims++
		case v.Ephemeral != nil:
			claims++
		}
		if holdsData {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// usesOf returns the mounts of a volume in the containers that count.
func usesOf(spec *corev1.PodSpec, volume string, counts func(c *corev1.Container, init bool) bool) (uses []corev1.VolumeMount) {
	add := func(containers []corev1.Container, init bool) {
		for i := range containers {
			for _, use := range containers[i].VolumeMounts {
				if use.Name == volume && counts(&containers[i], init) {
					uses = append(uses, use)
				}
			}
		}
	}
	add(spec.Containers, false)
	add(spec.InitContainers, true)
	return uses
}

func anyContainer(*corev1.Container, bool) bool { return true }

// isApplication leaves out the containers that would write the same again in the next pod.
func isApplication(c *corev1.Container, init bool) bool {
	return (!init || isSidecar(c)) && !slices.Contains(meshSidecars, c.Name)
}

// isSidecar reports whether an init container keeps running beside the others.
func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func writes(use corev1.VolumeMount) bool { return !use.ReadOnly }

func pathsOf(uses []corev1.VolumeMount) (paths []string) {
	for _, use := range uses {
		if p := path.Join("/", use.MountPath); !slices.Contains(paths, p) {
			paths = append(paths, p)
		}
	}
	return paths
}

// isSystemPath reports whether a hostPath is a socket, a device or a part of the system.
func isSystemPath(source *corev1.HostPathVolumeSource, subPath string) bool {
	special := []corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev}
	if source.Type != nil && slices.Contains(special, *source.Type) {
		return true
	}
	p := path.Join("/", source.Path, subPath)
	return path.Ext(p) == ".sock" || slices.Contains(systemDirs, p) || under(p, systemTrees)
}

// under reports whether a clean path is one of some directories, or below one.
func under(p string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		rest, found := strings.CutPrefix(p, tree)
		return found && (rest == "" || rest[0] == '/')
	})
}
