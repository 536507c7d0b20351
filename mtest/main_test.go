//go:build mtest

package mtest

import (
	"fmt"
	"os"
	"testing"

	"github.com/cked/cked/mtest/lab"
)

func TestMain(m *testing.M) {
	if err := lab.Enclose(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func TestHosts(t *testing.T) {
	w := newWorld(t, layout{kind: lab.Namespaces, size: 4, clusterFile: "cluster.yml", slowdown: 1})
	w.run("rack retired", rackRetired)
	w.run("no PDB", rackRetiredWithoutPDBs)
	w.run("single replica surged", singleReplicaSurged)
	w.run("procedure rolled", procedureRolled)
	w.run("leader killed", leaderKilled)
	w.run("leader frozen", leaderFrozen)
	w.run("leader cut off from etcd", leaderCutOffFromEtcd)
	w.run("leader cut off from the API server", leaderCutOffFromAPIServer)
	w.run("all cut off from the API server", allCutOffFromAPIServer)
	w.run("quorum lost and regained", quorumLostAndRegained)
	w.run("compaction under a watch", compactionUnderWatch)
	w.run("rolling restart", rollingRestart)
	w.run("worker partitioned", workerPartitioned)
	w.run("worker powered off and fenced", workerPoweredOff)
	w.run("kubelet restarted after removal", kubeletRestarted)
	w.run("chart with two replicas", chartRetiresItsLeadersNode)
	// This one is last, because its volume stays on a worker.
	w.run("chart with one replica", chartKeepsItsStateOnAVolume)
}

func TestVirtualMachines(t *testing.T) {
	w := newWorld(t, layout{kind: lab.VirtualMachine, size: 2, clusterFile: "cluster-vm.yml", slowdown: 5})
	w.run("rebooted", workerRebooted)
	w.run("procedure rolled", rebootingProcedureRolled)
	w.run("retired and powered off", workerRetiredAndPoweredOff)
}
