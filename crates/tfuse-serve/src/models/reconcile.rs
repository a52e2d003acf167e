//! From the catalog of `Model` resources to the models' keepers. Flags and config files write to the catalog too.

use super::{Model, ModelConfig, Phase, keeper, model};
use crate::Server;
use crate::config::ModelList;
use crate::refusal::{Code, Refusal, Result, refuse};
use std::sync::Arc;
use tfuse_registry::{Edit, Event, Source};

impl Server {
    /// Changes the catalog, and tells the keepers. Once it has begun, it ends even if the caller leaves.
    pub async fn write<T: Send + 'static, E: From<anyhow::Error> + Send + 'static>(
        &'static self,
        edit: impl FnOnce(&mut Edit) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let follow = |events: &[Arc<Event>]| {
            events.iter().for_each(|event| self.configure(event.name(), event.after.as_deref()));
            self.revisions.send_replace(self.catalog.revision());
        };
        let written = tokio::task::spawn_blocking(move || self.catalog.write(edit, follow)).await;
        written.map_err(anyhow::Error::from)?
    }

    /// Serves what the registry holds.
    pub fn resume(&'static self) {
        let stored = self.catalog.now().models;
        let registered = stored.iter().filter(|model| model.status.source == Source::Registry);
        registered.for_each(|model| self.configure(model.name(), Some(model)));
    }

    fn configure(&'static self, name: &str, resource: Option<&tfuse_registry::Model>) {
        let config = resource.map(|resource| ModelConfig::of(resource, &self.settings.roots)).transpose();
        let config = config.inspect_err(|error| tracing::error!(model = name, %error, "cannot serve")).ok().flatten();
        let mut models = self.models.by_name.write();
        if config.is_some() && !models.contains_key(name) {
            models.insert(name.to_owned(), keeper::start(self, name));
        }
        if models.get(name).is_some_and(|model| model.configure(config)) {
            self.models.note_change(name);
        }
    }

    /// Replaces the models that flags and config files own. Gives those of them that are new or were not up.
    pub async fn apply(&'static self, list: ModelList) -> Result<Vec<Arc<Model>>> {
        let is_up = |name: &&String| self.models.get(name).is_some_and(|it| it.is_configured() && it.is_live());
        let added: Vec<String> = list.keys().filter(|name| !is_up(name)).cloned().collect();
        let written = self.write(move |edit| Ok(self.replace_configured(edit, list)));
        written.await.map_err(|error: anyhow::Error| Refusal::new(Code::Internal, format_args!("{error:#}")))??;
        Ok(added.iter().filter_map(|name| self.models.get(name)).collect())
    }

    /// Checks all of the list before it changes anything.
    fn replace_configured(&'static self, edit: &mut Edit, list: ModelList) -> Result<()> {
        let (known, is_starting) = (edit.models(), *self.models.phase.borrow() == Phase::Starting);
        for (name, spec) in &list {
            if known.get(name).is_some_and(|model| model.status.source == Source::Registry) {
                refuse!(FailedPrecondition, "the config has a model named '{name}', and so does the registry");
            }
            // At the start no version is live yet, so no label could name one.
            if !is_starting {
                let allows_new = self.settings.flags.allow_version_labels_for_unavailable_models;
                model::check_labels(name, self.models.get(name).as_deref(), &spec.version_labels, allows_new)?;
            }
        }
        let configured = known.values().filter(|model| model.status.source == Source::Config);
        configured.filter(|model| !list.contains_key(model.name())).for_each(|model| edit.delete(model));
        for (name, spec) in list {
            let mut model = tfuse_registry::Model::new(name, spec);
            match known.get(model.name()) {
                Some(old) => {
                    model.metadata = old.metadata.clone();
                    model.succeed(old);
                }
                None => model.begin_life(),
            }
            model.status.source = Source::Config;
            // One that the registry had stored just like this makes no event.
            if known.get(model.name()).is_some_and(|old| **old == model) {
                self.configure(model.name(), Some(&model));
            }
            edit.put(model);
        }
        Ok(())
    }
}
