package testcluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WebhookName is how the API server's messages name a webhook made by Cluster.Webhook.
const WebhookName = "guard.testcluster.example"

// An Admit function allows a request by returning nil. An error denies it with that message, and with
// status 403 unless the error carries its own, as apierrors.NewTooManyRequests does.
// To drop the API server's connection, it calls panic(http.ErrAbortHandler).
type Admit func(*admissionv1.AdmissionRequest) error

// Rule matches an operation on a resource of any group, such as "nodes" or "pods/eviction".
func Rule(operation registrationv1.OperationType, resource string) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{operation},
		Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}
}

// Webhook has the API server ask admit about the requests that rules match, or about evictions if
// there are no rules. It returns once that is in effect, and lasts until the lease ends.
func (c *Cluster) Webhook(ctx context.Context, admit Admit, rules ...registrationv1.RuleWithOperations) error {
	if len(rules) == 0 {
		rules = append(rules, Rule(registrationv1.Create, "pods/eviction"))
	}
	// The API server loads a configuration whole, so a second webhook in it shows when the first is in effect.
	id := newID()
	mux := http.NewServeMux()
	mux.Handle("/"+WebhookName, admissionHandler(admit))
	mux.Handle("/", admissionHandler(func(*admissionv1.AdmissionRequest) error { return errors.New(id) }))
	url, err := c.serve(tls.NoClientCert, mux)
	if err != nil {
		return err
	}
	webhook := func(name string, rules ...registrationv1.RuleWithOperations) registrationv1.ValidatingWebhook {
		return registrationv1.ValidatingWebhook{
			Name:                    name,
			Rules:                   rules,
			ClientConfig:            registrationv1.WebhookClientConfig{URL: new(url + "/" + name), CABundle: c.ca.Cert},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}
	}
	probe := webhook("probe.testcluster.example", Rule(registrationv1.Create, "podtemplates"))
	probe.ObjectSelector = Selector(id)
	if _, err := c.system.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: id},
		Webhooks:   []registrationv1.ValidatingWebhook{webhook(WebhookName, rules...), probe},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}

	bait := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: Selector(id).MatchLabels}, Template: PodTemplate(id)}
	return Poll(ctx, "the webhook to take effect", func() error {
		_, err := c.system.CoreV1().PodTemplates(c.Namespace).Create(ctx, bait, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			return errors.New("the probe was admitted")
		}
		if !strings.Contains(err.Error(), id) {
			return fmt.Errorf("the probe failed: %w", err)
		}
		return nil
	})
}

func admissionHandler(admit Admit) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "want an AdmissionReview", http.StatusBadRequest)
			return
		}
		err := admit(review.Request)
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: err == nil}
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			review.Response.Result = &status.ErrStatus
		} else if err != nil {
			review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Message: err.Error()}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
	}
}
