package main

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"kubeloom.bench/peers/internal/operator"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const namespaces = 20

type writer struct {
	*operator.Operator
	resyncing atomic.Bool
}

func write(o *operator.Operator) error {
	w := &writer{Operator: o}
	return ctrl.NewControllerManagedBy(o).
		For(&operator.Widget{}).
		Owns(&corev1.ConfigMap{}).
		WatchesRawSource(source.Func(w.resyncOnCommand)).
		Complete(reconcile.AsReconciler(o.GetClient(), w))
}

func (w *writer) resyncOnCommand(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	go func() {
		<-w.Commands
		w.resyncing.Store(true)
		for index := range w.Objects {
			queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{
				Namespace: fmt.Sprint("team-", index%namespaces), Name: fmt.Sprint("widget-", index),
			}})
		}
	}()
	return nil
}

// Reconcile compares with the cache first, so that it writes only what differs.
func (w *writer) Reconcile(ctx context.Context, widget *operator.Widget) (ctrl.Result, error) {
	w.Reconciles.Add(1)
	if err := w.applyChild(ctx, widget); err != nil {
		return ctrl.Result{}, err
	}
	if widget.Status.Round != w.Round {
		patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"round":%q}}`, widget.Generation, w.Round)
		return ctrl.Result{}, w.GetClient().Status().Patch(ctx, widget, client.RawPatch(types.MergePatchType, patch))
	}
	w.Synced.Mark(widget.Spec.Index, 0)
	if w.resyncing.Load() {
		w.Done.Mark(widget.Spec.Index, widget.Spec.Digest())
	}
	return ctrl.Result{}, nil
}

func (w *writer) applyChild(ctx context.Context, widget *operator.Widget) error {
	key := client.ObjectKey{Namespace: widget.Namespace, Name: widget.Name + "-" + w.Round}
	data := map[string]string{"description": widget.Spec.Description, "image": widget.Spec.Image}
	var child corev1.ConfigMap
	if w.GetClient().Get(ctx, key, &child) == nil && maps.Equal(child.Data, data) {
		return nil
	}
	owner := applymetav1.OwnerReference().
		WithAPIVersion(operator.GroupVersion.String()).WithKind("Widget").
		WithName(widget.Name).WithUID(widget.UID).
		WithController(true).WithBlockOwnerDeletion(true)
	desired := applycorev1.ConfigMap(key.Name, key.Namespace).
		WithLabels(map[string]string{"round": w.Round}).WithOwnerReferences(owner).WithData(data)
	return w.GetClient().Apply(ctx, desired, client.FieldOwner("widget"), client.ForceOwnership)
}
