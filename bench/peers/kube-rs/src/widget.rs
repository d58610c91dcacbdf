use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use k8s_openapi::{Metadata, NamespaceResourceScope, Resource};
use serde::Deserialize;
use std::collections::BTreeMap;

/// What `#[derive(CustomResource)]` would write, without its schema. Every field is parsed, read or not.
#[derive(Clone, Debug, Deserialize)]
pub struct Widget {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    pub status: Option<Status>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub description: String,
    pub env: Vec<EnvVar>,
    pub image: String,
    pub index: usize,
    pub last: bool,
    pub ports: Vec<Port>,
    pub replicas: usize,
    pub resources: BTreeMap<String, String>,
    pub revision: usize,
    pub sent_at: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct EnvVar {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Port {
    pub name: String,
    pub port: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub conditions: Option<Vec<Condition>>,
    pub observed_generation: Option<i64>,
    pub round: Option<String>,
}

impl Spec {
    pub fn digest(&self) -> usize {
        let ports: usize = self.ports.iter().map(|port| port.port).sum();
        self.index + self.replicas + self.revision + self.env.len() + self.description.len() + ports
    }
}

impl Resource for Widget {
    const API_VERSION: &'static str = "bench.example.com/v1";
    const GROUP: &'static str = "bench.example.com";
    const KIND: &'static str = "Widget";
    const VERSION: &'static str = "v1";
    const URL_PATH_SEGMENT: &'static str = "widgets";
    type Scope = NamespaceResourceScope;
}

impl Metadata for Widget {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
