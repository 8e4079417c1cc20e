//! Answering operators: Hadoop's calls about one member, and ours about the group.

use std::sync::Arc;
use std::time::Duration;

use howdah_ha::proto::*;
use howdah_rpc::{Call, Class, ClientError, Exception, Request, Service};
use tokio::time::{sleep, timeout};

use crate::changing::COLD;
use crate::file::File;
use crate::image::{IMAGES, Reader};
use crate::leading::SILENCE;
use crate::running::Running;
use crate::wire::Claim;

const PIECE_BYTES: u64 = 1 << 20;

/// Fails for a caller who is no administrator.
pub(crate) type Guard = Box<dyn Fn(&Call) -> Result<(), Exception> + Send + Sync>;

pub(crate) struct Operating {
    pub running: Arc<Running>,
    pub guard: Guard,
}

impl Service for Operating {
    fn call(self: Arc<Self>, call: Call) {
        let (running, method) = (self.running.clone(), call.method());
        let only_looks = [GetServiceStatus::METHOD, MonitorHealth::METHOD, ListMembers::METHOD];
        if !only_looks.contains(&method)
            && let Err(denial) = (self.guard)(&call)
        {
            return call.replier.fail(denial);
        }
        let done = |()| Done {};
        match method {
            GetServiceStatus::METHOD => call.answer(|GetServiceStatus {}| Ok(running.status())),
            MonitorHealth::METHOD => call.answer(|MonitorHealth {}| Ok(Done {})),
            TransitionToActive::METHOD => call.answer_later(|TransitionToActive {}| async move {
                running.claim_the_lead().await.map(done)
            }),
            TransitionToStandby::METHOD => call.answer_later(|TransitionToStandby {}| async move {
                if running.leads() { running.hand_over(None).await } else { Ok(()) }.map(done)
            }),
            ListMembers::METHOD => call.answer_later(|ListMembers {}| async move {
                running.confirm_leadership().await.map_err(|_| running.standby())?;
                Ok(Members { members: running.describe_members() })
            }),
            ChangeMembers::METHOD => call.answer_later(|ChangeMembers { members }| async move {
                running.change_members(members).await?;
                // A leader that has removed itself sends the caller on to its successor.
                let me = running.peers.identity.me.id;
                let stays = running.members().iter().any(|(member, _)| member.id == me);
                stays.ok_or_else(|| running.standby())?;
                Ok(Members { members: running.describe_members() })
            }),
            FetchImage::METHOD => call.answer_later(|request| running.fetch_image(request)),
            _ => call.refuse(),
        }
    }
}

impl Running {
    fn status(&self) -> ServiceStatus {
        let obstacle = match self.leader() {
            _ if self.leads() => None,
            None => Some(self.standby().message),
            Some(_) => self.machine.is_cold().then(|| format!("it {COLD}")),
        };
        let state = if self.leads() { ServiceState::Active } else { ServiceState::Standby };
        ServiceStatus {
            state: state.into(),
            ready_to_become_active: Some(obstacle.is_none()),
            not_ready_reason: obstacle,
        }
    }

    async fn claim_the_lead(&self) -> Result<(), Exception> {
        let mut refusal = None;
        let claim = async {
            while !self.leads() {
                if let Some((leader, _)) = self.leader() {
                    let claim = Claim { name: self.peers.identity.me.name.clone() };
                    // It may itself have only just taken over.
                    refusal = match self.peers.call(&leader, &claim).await {
                        Err(ClientError::Remote(refusal)) => Some(refusal),
                        _ => None,
                    };
                }
                sleep(Duration::from_millis(20)).await;
            }
        };
        let claimed = timeout(SILENCE * 3, claim).await;
        claimed.map_err(|_| Class::IO.with(refusal.unwrap_or_else(|| self.standby()).message))
    }

    async fn fetch_image(self: Arc<Self>, request: FetchImage) -> Result<ImagePiece, Exception> {
        let failed = |error: crate::Error| {
            Class::IO.with(format_args!("{}; run the command again", error.summary()))
        };
        self.confirm_leadership().await.map_err(|_| self.standby())?;
        if request.index.is_none() {
            self.images.request().await.map_err(failed)?;
        }
        let newest = self.images.newest().and_then(|meta| meta.last_log_id);
        let index = request.index.or(newest.map(|last| last.index)).unwrap_or_default();
        let read = self.images.store.finish(move |store| {
            let name = IMAGES.name(index);
            if request.offset == 0 {
                // A backup that cannot be restored is worse than an error now.
                Reader::open(&**store, &name, index)?.0.load(|_| Ok(()))?;
            }
            let file = File::open(&**store, &name)?;
            let left_bytes = file.length_bytes()?.saturating_sub(request.offset);
            let mut data = vec![0; left_bytes.min(PIECE_BYTES) as usize];
            file.read(request.offset, &mut data).map(|()| data)
        });
        Ok(ImagePiece { index, data: read.await.map_err(failed)? })
    }
}
