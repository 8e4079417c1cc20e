//! Clients that contend for a few names, and write down what they see.

use std::io::ErrorKind::{AlreadyExists, NotConnected, NotFound};
use std::rc::Rc;
use std::time::Duration;

use howdah_hdfs_client::exceptions::SAFE_MODE;
use howdah_history::{Answer, Call, Op};
use howdah_sim::{Host, Outcome};
use tokio::time::sleep;

use super::{World, cluster};

pub async fn contend(host: Host, world: Rc<World>) -> Outcome {
    let (client, mut random) = (cluster::client(&host), fastrand::Rng::with_seed(host.seed));
    let path = |name: usize| format!("/name{name}");
    loop {
        sleep(Duration::from_millis(random.u64(..150))).await;
        let _working = world.work().await;
        let (op, began) = (Op::any(&mut random), world.moment());
        let yes = |()| Answer::Yes;
        let result = match op {
            Op::Mkdir(name, mode) => {
                client.mkdir(&path(name), Some(mode.into()), false).await.map(yes)
            }
            Op::Chmod(name, mode) => client.set_mode(&path(name), mode.into()).await.map(yes),
            Op::Rename(from, to) => client.rename(&path(from), &path(to), false).await.map(yes),
            Op::Delete(name) => {
                let deleted = client.delete(&path(name), false).await;
                deleted.map(|deleted| if deleted { Answer::Yes } else { Answer::No })
            }
            Op::Stat(name) => client.status(&path(name)).await.map(|status| {
                status.map_or(Answer::No, |status| Answer::Mode(status.permission.perm as u16))
            }),
        };
        let answer = match result {
            Ok(answer) => answer,
            // It must have had no effect, or the history will show one.
            Err(error) if error.is(SAFE_MODE) || error.kind() == NotConnected => continue,
            Err(error) => {
                assert!(matches!(error.kind(), AlreadyExists | NotFound), "{op:?}: {error}");
                Answer::No
            }
        };
        world.history.borrow_mut().push(Call { op, began, ended: Some((world.moment(), answer)) });
    }
}
