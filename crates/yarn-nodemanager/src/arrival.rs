//! Whether a container is taken on.

use std::sync::Arc;

use howdah_rpc::{Class, Exception};
use howdah_security::{Secret, Token};
use howdah_yarn_protocol::exceptions::{INVALID_AUX_SERVICE, INVALID_CONTAINER, YARN};
use howdah_yarn_protocol::proto::RetryPolicy::NeverRetry;
use howdah_yarn_protocol::proto::{self, ContainerTokenId, LaunchContext};
use howdah_yarn_protocol::shuffle;

use crate::node::{Node, State, claim};
use crate::queue::Event;
use crate::store::{ApplicationRecord, ContainerRecord, Launch};
use crate::{folders, keys, launch};

impl Node {
    /// What a token grants, if the ResourceManager signed it for this node.
    pub fn verify(&self, token: &proto::Token) -> Result<ContainerTokenId, Exception> {
        let secret = Secret::from(self.state().record.secret.clone());
        match ContainerTokenId::verify(token, &secret) {
            Some(grant) if grant.nm_host_addr == self.id.to_string() => Ok(grant),
            Some(ContainerTokenId { container_id, nm_host_addr, .. }) => Err(Class::INVALID_TOKEN
                .with(format_args!("{container_id} is for {nm_host_addr}, not for {}", self.id))),
            None => {
                Err(Class::INVALID_TOKEN
                    .with("the ResourceManager did not sign the container's token"))
            }
        }
    }

    /// A container that the node has already is left as it is, since a call may be repeated.
    pub fn accept(
        self: &Arc<Self>,
        grant: ContainerTokenId,
        context: LaunchContext,
    ) -> Result<(), Exception> {
        let (id, state) = (grant.container_id, &mut *self.state());
        if state.containers.contains_key(&id) {
            return Ok(());
        }
        let application = self.check(state, &grant, &context)?;
        let update = state.early_updates.remove(&id).filter(|it| it.version > grant.version);
        let launch = Launch { grant: update.unwrap_or(grant), context };
        let unsaved = |error| YARN.with(format_args!("{} cannot store {id}: {error}", self.id));
        if state.applications.get(&id.application()) != Some(&application) {
            self.store.save_application(id.application(), &application).map_err(unsaved)?;
            state.applications.insert(id.application(), application);
        }
        self.store.save_launch(&launch).map_err(unsaved)?;
        let arrival = Event::Arrived(id, claim(&launch.grant));
        let record = ContainerRecord { grant: launch.grant, stop: None, end: None };
        self.add(state, record, launch.context, None);
        self.step(state, arrival);
        Ok(())
    }

    /// Gives the application's record as it will be with this container.
    fn check(
        &self,
        state: &State,
        grant: &ContainerTokenId,
        context: &LaunchContext,
    ) -> Result<ApplicationRecord, Exception> {
        let (id, user) = (grant.container_id, &grant.app_submitter);
        let refuse = |class: Class, why: &str| {
            Err(class.with(format_args!("{id} cannot start on {}: {why}", self.id)))
        };
        let mut application =
            state.applications.get(&id.application()).cloned().unwrap_or_else(|| {
                let log_patterns = grant.log_aggregation_context.clone();
                ApplicationRecord { user: user.clone(), log_patterns, ..Default::default() }
            });
        if state.is_leaving {
            return refuse(YARN, "the node is stopping");
        } else if state.barred.contains_key(&id) {
            return refuse(
                INVALID_CONTAINER,
                "it has run already, or was stopped; ask for another",
            );
        } else if application.is_finishing
            || state.barred_applications.contains_key(&id.application())
        {
            return refuse(INVALID_CONTAINER, "its application has ended");
        } else if !folders::is_plain(user) || application.user != *user {
            return refuse(INVALID_CONTAINER, &format!("{user:?} cannot be its user's name"));
        } else if context.container_retry_context.is_some_and(|it| it.retry_policy() != NeverRetry)
        {
            return refuse(YARN, "the node runs no container twice; remove its retry policy");
        } else if let Some(bad) =
            context.local_resources.iter().find(|it| !launch::is_link_name(&it.key))
        {
            return refuse(
                YARN,
                &format!("the resource {:?} needs a name within the working folder", bad.key),
            );
        }
        for service in &context.service_data {
            if service.key != shuffle::SERVICE || self.shuffle_port.is_none() {
                let (name, key) = (&service.key, keys::SERVICES.name());
                let why = format!(
                    "The auxService:{name} does not exist. The only one is mapreduce_shuffle, if {key} names it"
                );
                return refuse(INVALID_AUX_SERVICE, &why);
            }
            let Ok(token) = Token::read(&mut &service.value[..]) else {
                return refuse(YARN, "its data for mapreduce_shuffle is not a token");
            };
            application.shuffle_secret = Some(token.password);
        }
        Ok(application)
    }
}
