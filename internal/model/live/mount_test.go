package live

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichVolumesMayHoldData(t *testing.T) {
	const emptyDir, claim = "emptyDir: {}", "persistentVolumeClaim: {claimName: c}"
	host := func(source string) string { return "hostPath: {path: " + source + "}" }
	app := func(mount string) string {
		return "containers: [{name: app, volumeMounts: [{name: v, mountPath: " + mount + "}]}]"
	}
	const initWrites = "initContainers: [{name: i, volumeMounts: [{name: v, mountPath: /data}]"
	for want, cases := range map[bool][][2]string{
		true: {
			{emptyDir, app("/data")}, {emptyDir, app("/tmpfiles")}, {emptyDir, app("/tmp/../data")},
			{emptyDir, app("/tmp}, {name: v, mountPath: /data")}, {emptyDir, initWrites + ", restartPolicy: Always}]"},
			{host("/srv/files"), app("/tmp")}, {host("/etcd"), app("/data")}, {host("/tmp/data"), app("/data")},
			{host("/"), app("/data, subPath: srv")}, {host("/srv"), initWrites + "}]"}, {claim, app("/data")},
		},
		false: {
			{emptyDir, "containers: [{name: app}]"}, {"emptyDir: {medium: Memory}", app("/data")}, {emptyDir, app("/var/tmp/x/")},
			{emptyDir, initWrites + "}], " + app("/data, readOnly: true")},
			{host("/srv"), app("/data, readOnly: true")}, {host("/var/log/pods"), app("/logs")}, {host("/"), app("/host")},
			{host("/srv/a, type: Socket"), app("/s")}, {host("/srv/a.sock"), app("/s")}, {host("/dev/kvm"), app("/kvm")},
			{claim, app("/data, readOnly: true")},
		},
	} {
		for _, c := range cases {
			var spec corev1.PodSpec
			if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{volumes: [{name: v, %s}], %s}", c[0], c[1]), &spec); err != nil {
				t.Fatal(err)
			}
			if got := len(mountsOf(&spec)) > 0; got != want {
				t.Errorf("%s: got %v, want %v", c, got, want)
			}
		}
	}
}
