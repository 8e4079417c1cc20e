//! A master's requests to resize, promote and demote its containers.

use howdah_yarn_protocol::proto::{ApplicationId, UpdateError, UpdateRequest, UpdateType};

use super::Manager;
use crate::Size;
use crate::scheduler::{Container, Kind};

impl Manager {
    /// Stock masters compare the reasons in capitals.
    pub(super) fn update(
        &mut self,
        id: ApplicationId,
        request: &UpdateRequest,
    ) -> Result<(), UpdateError> {
        let container =
            self.scheduler.container(request.container_id).filter(|it| it.id.application() == id);
        let current_container_version = container.map(|container| container.version);
        let size = match container {
            None => Err("INVALID_CONTAINER_ID".into()),
            Some(it) if it.version != request.container_version => {
                Err("INCORRECT_CONTAINER_VERSION_ERROR".into())
            }
            Some(it) if self.scheduler.is_growing(it.id) => Err("UPDATE_OUTSTANDING_ERROR".into()),
            Some(container) => self.size_after(container, request),
        };
        let refusal = |reason| UpdateError {
            reason,
            update_request: request.clone(),
            current_container_version,
        };
        self.scheduler.update(request.container_id, request.update_type(), size.map_err(refusal)?);
        Ok(())
    }

    fn size_after(&self, container: &Container, request: &UpdateRequest) -> Result<Size, String> {
        let (old, node) = (container.size, &self.scheduler.nodes[container.node]);
        let asked = || {
            let resource = request.capability.as_ref().ok_or("a resize needs the new size")?;
            self.rounded(resource).map_err(|refusal| refusal.message)
        };
        let outside = || "RESOURCE_OUTSIDE_ALLOWED_RANGE".to_owned();
        match (request.update_type(), container.key.kind) {
            (UpdateType::PromoteExecutionType, Kind::Opportunistic) => Ok(old),
            (UpdateType::PromoteExecutionType, _) => {
                Err("the container is already guaranteed".into())
            }
            (UpdateType::DemoteExecutionType, Kind::Guaranteed)
                if self.settings.grants_opportunistic =>
            {
                Ok(old)
            }
            (UpdateType::DemoteExecutionType, _) => {
                Err("the container cannot be made opportunistic".into())
            }
            (UpdateType::DecreaseResource, _) => {
                Some(asked()?).filter(|new| new.fits_in(old)).ok_or_else(outside)
            }
            (UpdateType::IncreaseResource, _) => {
                let (new, queue) =
                    (asked()?, self.scheduler.apps[&container.id.application()].queue);
                // A master that outgrew the masters' share could leave its own tasks no room.
                let is_allowed = self.check_size(queue, node.label, new, None).is_ok()
                    && (container.key.kind != Kind::Master
                        || self
                            .scheduler
                            .full_of_masters(node.label, queue, new.less(old))
                            .is_none());
                (is_allowed && old.fits_in(new) && new.fits_in(node.capacity))
                    .then_some(new)
                    .ok_or_else(outside)
            }
        }
    }

    /// The node is told too, so that it and the scheduler agree whatever the master does.
    pub(super) fn note_update(&mut self, container: Container, change: UpdateType) {
        let token = self.container_token(&container);
        self.order(container.node).updates.push(token);
        self.app(container.id.application()).live.master.updated.push((container.id, change));
    }
}
