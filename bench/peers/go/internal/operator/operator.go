// Package operator is what the controller-runtime peers share: the Widget type, the manager and the reports.
package operator

import (
	"bufio"
	"context"
	"encoding/json"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

type Params struct {
	Mode        string
	Objects     int
	Concurrency int
	Round       string
	Base        string
}

type Operator struct {
	ctrl.Manager
	*Tally
	Params
	// Commands has a value for each line that the harness sends.
	Commands chan string
}

func Must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// New has no client rate limit and reads built-in kinds as protobuf: both are controller-runtime's defaults.
func New() *Operator {
	var params Params
	Must(json.Unmarshal([]byte(os.Getenv("BENCH_PARAMS")), &params))
	ctrl.SetLogger(zap.New())

	scheme := runtime.NewScheme()
	Must(corev1.AddToScheme(scheme))
	scheme.AddKnownTypes(GroupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)

	caching := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	if params.Round != "" {
		caching.ByObject = map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(labels.Set{"round": params.Round})},
		}
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:  scheme,
		Cache:   caching,
		Metrics: metrics.Options{BindAddress: "127.0.0.1:0"},
		// The priority queue reruns a key before the cache has its last write, which repeats a third of the writes.
		Controller: config.Controller{MaxConcurrentReconciles: params.Concurrency, UsePriorityQueue: new(false)},
	})
	Must(err)
	return &Operator{manager, newTally(params.Objects), params, make(chan string)}
}

// Run runs the manager until stdin closes.
func (o *Operator) Run() {
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			o.Commands <- lines.Text()
		}
		os.Exit(0)
	}()
	Must(o.Start(context.Background()))
}
