// A typed mutating webhook for Pods, on controller-runtime's webhook server. Its arguments are a port and a folder
// of certificates.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"kubeloom.bench/peers/internal/operator"
)

type injector struct{}

func (injector) Default(_ context.Context, pod *corev1.Pod) error {
	pod.Labels["example.com/injected"] = "true"
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Env = append(container.Env, corev1.EnvVar{Name: "SERVICE", Value: container.Name})
	}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "agent", Image: "example.com/agent:1"})
	return nil
}

func main() {
	ctrl.SetLogger(zap.New())
	port, err := strconv.Atoi(os.Args[1])
	operator.Must(err)
	scheme := runtime.NewScheme()
	operator.Must(corev1.AddToScheme(scheme))
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: os.Args[2]})
	server.Register("/mutate/pods.core/inject", admission.WithDefaulter[*corev1.Pod](scheme, injector{}))
	go func() { log.Fatal(server.Start(context.Background())) }()

	for server.StartedChecker()(nil) != nil {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Fprintln(os.NewFile(3, "reports"), `{"phase":"ready"}`)
	io.Copy(io.Discard, os.Stdin)
}
