// The controller-runtime peer for start, churn, paced, write, resync and pods.
package main

import (
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"kubeloom.bench/peers/internal/operator"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func read(o *operator.Operator) error {
	return ctrl.NewControllerManagedBy(o).For(&operator.Widget{}).Complete(reconcile.AsReconciler(o.GetClient(),
		observer[*operator.Widget](func(widget *operator.Widget) {
			o.Reconciles.Add(1)
			spec := &widget.Spec
			if spec.SentAt != "" {
				sentAt, _ := strconv.ParseInt(spec.SentAt, 10, 64)
				o.Latency(time.Now().UnixMicro() - sentAt)
			}
			o.Synced.Mark(spec.Index, 0)
			if spec.Last {
				o.Done.Mark(spec.Index, spec.Digest())
			}
		})))
}

func pods(o *operator.Operator) error {
	return ctrl.NewControllerManagedBy(o).For(&corev1.Pod{}).Complete(reconcile.AsReconciler(o.GetClient(),
		observer[*corev1.Pod](func(pod *corev1.Pod) {
			o.Reconciles.Add(1)
			index, _ := strconv.Atoi(pod.Annotations["example.com/index"])
			digest := index + len(pod.Annotations["example.com/note"]) + len(pod.Status.PodIP)
			for _, container := range pod.Spec.Containers {
				digest += len(container.Image) + len(container.Env)
			}
			o.Done.Mark(index, digest)
		})))
}

// observer is a reconciler that only reads.
type observer[T any] func(T)

func (observe observer[T]) Reconcile(_ context.Context, object T) (ctrl.Result, error) {
	observe(object)
	return ctrl.Result{}, nil
}

func main() {
	o := operator.New()
	modes := map[string]func(*operator.Operator) error{"read": read, "write": write, "pods": pods}
	operator.Must(modes[o.Mode](o))
	o.Run()
}
