//! The kube-rs peer for start, churn, paced, write, resync and pods.
mod tally;
#[allow(dead_code)]
mod widget;

use futures::{Stream, StreamExt, channel::mpsc, future::ready};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{Api, ObjectMeta, Patch, PatchParams};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Resource, ResourceExt};
use serde::{Deserialize, de::DeserializeOwned};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{collections::BTreeMap, fmt::Debug};
use {tally::Tally, widget::Widget};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Params {
    mode: String,
    objects: usize,
    concurrency: u16,
    #[serde(default)]
    round: String,
}

struct Context {
    params: Params,
    client: Client,
    tally: Mutex<Tally>,
}

impl Context {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap()
    }
}

trait Object: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Object for K {}

type Outcome = kube::Result<Action>;

fn cached<K: Object>(
    client: Client,
    config: watcher::Config,
) -> (Store<K>, impl Stream<Item = watcher::Result<K>> + Send + 'static) {
    let (store, writer) = reflector::store();
    let stream = watcher(Api::<K>::all(client), config)
        .modify(|object| object.meta_mut().managed_fields = None)
        .reflect(writer)
        .applied_objects();
    (store, stream)
}

fn controller<K: Object>(context: &Context, config: watcher::Config) -> Controller<K> {
    let (store, stream) = cached(context.client.clone(), config);
    let limit = controller::Config::default().concurrency(context.params.concurrency);
    Controller::for_stream(stream, store).with_config(limit)
}

async fn run<K: Object, F: Future<Output = Outcome> + Send + 'static>(
    controller: Controller<K>,
    context: Arc<Context>,
    reconcile: impl FnMut(Arc<K>, Arc<Context>) -> F,
) {
    let results = controller.run(reconcile, |_, error, _| panic!("{error}"), context);
    results.for_each(|result| ready(drop(result.unwrap()))).await
}

async fn read(widget: Arc<Widget>, context: Arc<Context>) -> Outcome {
    let (spec, mut tally) = (&widget.spec, context.tally());
    tally.reconciles += 1;
    if let Some(sent_at) = &spec.sent_at {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
        tally.latencies.push(now - sent_at.parse::<i64>().unwrap());
    }
    tally.mark("synced", spec.index, 0);
    if spec.last {
        tally.mark("done", spec.index, spec.digest());
    }
    Ok(Action::await_change())
}

async fn pods(pod: Arc<Pod>, context: Arc<Context>) -> Outcome {
    let index: usize = pod.annotations()["example.com/index"].parse().unwrap();
    let address = pod.status.as_ref().unwrap().pod_ip.as_ref().unwrap();
    let mut digest = index + pod.annotations()["example.com/note"].len() + address.len();
    for container in &pod.spec.as_ref().unwrap().containers {
        digest += container.image.as_ref().unwrap().len() + container.env.as_ref().map_or(0, Vec::len);
    }
    let mut tally = context.tally();
    tally.reconciles += 1;
    tally.mark("done", index, digest);
    Ok(Action::await_change())
}

/// Compares with the cache first, so that it writes only what differs.
async fn write(widget: Arc<Widget>, context: Arc<Context>, children: Store<ConfigMap>) -> Outcome {
    context.tally().reconciles += 1;
    let (spec, round, namespace) = (&widget.spec, &context.params.round, widget.namespace().unwrap());
    let name = format!("{}-{round}", widget.name_any());
    let data = BTreeMap::from([("description".into(), spec.description.clone()), ("image".into(), spec.image.clone())]);
    let found = children.get(&ObjectRef::new(&name).within(&namespace));
    if found.is_none_or(|child| child.data.as_ref() != Some(&data)) {
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            labels: Some([("round".into(), round.clone())].into()),
            owner_references: Some(widget.controller_owner_ref(&()).into_iter().collect()),
            ..Default::default()
        };
        let child = ConfigMap { metadata, data: Some(data), ..Default::default() };
        let api = Api::<ConfigMap>::namespaced(context.client.clone(), &namespace);
        api.patch(&name, &PatchParams::apply("widget").force(), &Patch::Apply(child)).await?;
    }
    if widget.status.as_ref().and_then(|status| status.round.as_ref()) == Some(round) {
        let mut tally = context.tally();
        tally.mark("synced", spec.index, 0);
        if tally.resyncing {
            tally.mark("done", spec.index, spec.digest());
        }
    } else {
        let status = serde_json::json!({"status": {"observedGeneration": widget.metadata.generation, "round": round}});
        let api = Api::<Widget>::namespaced(context.client.clone(), &namespace);
        api.patch_status(&widget.name_any(), &PatchParams::default(), &Patch::Merge(status)).await?;
    }
    Ok(Action::await_change())
}

// One thread: a controller is one stream, and handing its short tasks between threads costs more than it saves.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let params: Params = serde_json::from_str(&std::env::var("BENCH_PARAMS").unwrap()).unwrap();
    let tally = Mutex::new(Tally::new(params.objects));
    let context = Arc::new(Context { params, tally, client: Client::try_default().await.unwrap() });

    let (resync, resyncs) = mpsc::unbounded();
    let shared = context.clone();
    std::thread::spawn(move || {
        for _ in std::io::stdin().lines() {
            shared.tally().resyncing = true;
            resync.unbounded_send(()).unwrap();
        }
        std::process::exit(0);
    });

    let paged = watcher::Config::default();
    match context.params.mode.as_str() {
        "read" => run(controller(&context, paged.streaming_lists()), context, read).await,
        "pods" => run(controller(&context, paged), context, pods).await,
        _ => {
            let selected = paged.clone().labels(&format!("round={}", context.params.round));
            let (children, changes) = cached(context.client.clone(), selected);
            let widgets = controller(&context, paged).owns_stream(changes).reconcile_all_on(resyncs);
            run(widgets, context, move |widget, context| write(widget, context, children.clone())).await
        }
    }
}
