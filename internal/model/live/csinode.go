package live

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// CSINode is a trimmed CSINode. It has its Node's name.
type CSINode struct {
	Name string
	// AttachLimits is how many volumes each driver can attach, for the drivers that say so.
	AttachLimits map[string]int
}

// CSINodeOf trims a CSINode. It returns nil for one that sets no limit.
func CSINodeOf(node *storagev1.CSINode) *CSINode {
	limits := map[string]int{}
	for _, driver := range node.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	if len(limits) == 0 {
		return nil
	}
	return &CSINode{node.Name, limits}
}

// CSIVolume names a volume as its driver does. Several PersistentVolumes may stand for one.
type CSIVolume struct{ Driver, Handle string }

// csiVolumeOf also knows the in-tree kinds that Kubernetes hands to a CSI driver.
func csiVolumeOf(source *corev1.PersistentVolumeSource) CSIVolume {
	switch {
	case source.CSI != nil:
		return CSIVolume{source.CSI.Driver, source.CSI.VolumeHandle}
	case source.AWSElasticBlockStore != nil:
		return CSIVolume{"ebs.csi.aws.com", source.AWSElasticBlockStore.VolumeID}
	case source.GCEPersistentDisk != nil:
		return CSIVolume{"pd.csi.storage.gke.io", source.GCEPersistentDisk.PDName}
	case source.AzureDisk != nil:
		return CSIVolume{"disk.csi.azure.com", source.AzureDisk.DataDiskURI}
	case source.Cinder != nil:
		return CSIVolume{"cinder.csi.openstack.org", source.Cinder.VolumeID}
	case source.PortworxVolume != nil:
		return CSIVolume{"pxd.portworx.com", source.PortworxVolume.VolumeID}
	}
	return CSIVolume{}
}
