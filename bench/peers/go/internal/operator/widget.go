package operator

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var GroupVersion = schema.GroupVersion{Group: "bench.example.com", Version: "v1"}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status,omitempty"`
}

type WidgetSpec struct {
	Description string            `json:"description"`
	Env         []EnvVar          `json:"env"`
	Image       string            `json:"image"`
	Index       int               `json:"index"`
	Last        bool              `json:"last"`
	Ports       []Port            `json:"ports"`
	Replicas    int               `json:"replicas"`
	Resources   map[string]string `json:"resources"`
	Revision    int               `json:"revision"`
	SentAt      string            `json:"sentAt,omitempty"`
}

type EnvVar struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type Port struct {
	Name string `json:"name"`
	Port int    `json:"port"`
}

type WidgetStatus struct {
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Round              string             `json:"round,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (s *WidgetSpec) Digest() int {
	digest := s.Index + s.Replicas + s.Revision + len(s.Env) + len(s.Description)
	for _, port := range s.Ports {
		digest += port.Port
	}
	return digest
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Env = slices.Clone(w.Spec.Env)
	out.Spec.Ports = slices.Clone(w.Spec.Ports)
	out.Spec.Resources = maps.Clone(w.Spec.Resources)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, Items: make([]Widget, len(l.Items))}
	l.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Widget)
	}
	return out
}
