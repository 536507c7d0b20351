package testcluster

import (
	"context"
	"crypto/rand"
	"path/filepath"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Users, as the audit log names them.
const (
	AdminUser = "admin" // Cluster.Client and Cluster.Kubeconfig
	CkedUser  = "cked"  // requests through Cluster.Proxy

	systemUser = "system:testcluster" // the control plane and this package
)

const (
	mastersGroup = "system:masters"
	// adminsGroup is bound to cluster-admin. Unlike mastersGroup, it is subject to the API server's throttling.
	adminsGroup = "testcluster:admins"
)

// KubeconfigFor returns the path of a kubeconfig for a user who has no rights until a role is bound to that name.
func (c *Cluster) KubeconfigFor(user string) (string, error) {
	return c.writeKubeconfig(c.url, user)
}

// AdminKubeconfigFor returns the path of a kubeconfig for a cluster-admin of that name.
func (c *Cluster) AdminKubeconfigFor(user string) (string, error) {
	return c.writeKubeconfig(c.url, user, adminsGroup)
}

func (c *Cluster) writeKubeconfig(server, user string, groups ...string) (string, error) {
	pair, err := c.ca.Issue(user, groups...)
	if err != nil {
		return "", err
	}
	const name = "testcluster"
	path := filepath.Join(c.dir, "kubeconfig-"+rand.Text()[:8])
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: c.ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user, Namespace: c.Namespace}},
		CurrentContext: name,
	}, path)
}

func (c *Cluster) configFor(user string, groups ...string) (*rest.Config, error) {
	pair, err := c.ca.Issue(user, groups...)
	return &rest.Config{
		Host:            c.url,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.Cert, CertData: pair.Cert, KeyData: pair.Key},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}, err
}

// connect makes the cluster's clients.
func (c *Cluster) connect() (err error) {
	if c.Kubeconfig, err = c.writeKubeconfig(c.url, AdminUser, mastersGroup); err != nil {
		return err
	}
	if c.Config, err = c.configFor(AdminUser, mastersGroup); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	system, err := c.configFor(systemUser, mastersGroup)
	if err != nil {
		return err
	}
	if c.system, err = kubernetes.NewForConfig(system); err != nil {
		return err
	}
	c.sweeper, err = newSweeper(c.system, system)
	return err
}

func (c *Cluster) bindAdmins(ctx context.Context) error {
	_, err := c.system.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: adminsGroup},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: adminsGroup}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
	}, metav1.CreateOptions{})
	return err
}
