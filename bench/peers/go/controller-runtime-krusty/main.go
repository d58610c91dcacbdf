// The peer for render: controller-runtime with kustomize's own library.
package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"

	"kubeloom.bench/peers/internal/operator"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const overlay = `resources: [../base]
namespace: %s
namePrefix: %s-
labels: [{pairs: {widget: %[2]s}}]
images: [{name: app, newName: registry.example.com/app, newTag: v%d}]
patches:
- patch: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"app-0"},"spec":{"replicas":%d}}'
`

type renderer struct {
	*operator.Operator
	base map[string][]byte
	// kustomize loads its process-wide schema during the first build. The later ones run with no lock.
	warmUp sync.Once
}

func (r *renderer) build(widget *operator.Widget) (resmap.ResMap, error) {
	files := filesys.MakeFsInMemory()
	for name, content := range r.base {
		operator.Must(files.WriteFile("/base/"+name, content))
	}
	text := fmt.Appendf(nil, overlay, widget.Namespace, widget.Name, widget.Spec.Index, widget.Spec.Replicas)
	operator.Must(files.WriteFile("/overlay/kustomization.yaml", text))
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/overlay")
}

func (r *renderer) Reconcile(_ context.Context, widget *operator.Widget) (ctrl.Result, error) {
	r.Reconciles.Add(1)
	var built resmap.ResMap
	var err error
	r.warmUp.Do(func() { built, err = r.build(widget) })
	if built == nil {
		built, err = r.build(widget)
	}
	operator.Must(err)

	digest := 0
	for _, object := range built.Resources() {
		line := object.GetKind() + " " + object.GetNamespace() + " " + object.GetName() + " " + object.GetLabels()["widget"]
		if object.GetKind() == "Deployment" {
			replicas, _ := object.GetFieldValue("spec.replicas")
			image, _ := object.GetString("spec.template.spec.containers[0].image")
			reference, _ := object.GetString("spec.template.spec.volumes[0].configMap.name")
			line += fmt.Sprintf(" %v %s %s", replicas, image, reference)
		}
		digest += int(crc32.ChecksumIEEE([]byte(line)) & 0xffff)
	}
	r.Done.Mark(widget.Spec.Index, digest)
	return ctrl.Result{}, nil
}

func main() {
	r := &renderer{Operator: operator.New(), base: map[string][]byte{}}
	entries, err := os.ReadDir(r.Base)
	operator.Must(err)
	for _, entry := range entries {
		r.base[entry.Name()], err = os.ReadFile(filepath.Join(r.Base, entry.Name()))
		operator.Must(err)
	}
	operator.Must(ctrl.NewControllerManagedBy(r).For(&operator.Widget{}).
		Complete(reconcile.AsReconciler(r.GetClient(), r)))
	r.Run()
}
