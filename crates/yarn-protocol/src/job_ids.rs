//! The ids of MapReduce jobs, tasks and attempts, as Hadoop spells them.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::BadId;
use crate::ids::{application, parse};
use crate::proto::{ApplicationId, JobId, TaskAttemptId, TaskId, TaskType};

impl From<ApplicationId> for JobId {
    fn from(app_id: ApplicationId) -> Self {
        Self { app_id, id: app_id.id }
    }
}

fn task(cluster: &str, job: &str, kind: &str, id: &str) -> Option<TaskId> {
    let task_type = match kind {
        "m" => TaskType::Map,
        "r" => TaskType::Reduce,
        _ => return None,
    };
    let job_id = application(cluster, job)?.into();
    Some(TaskId { job_id, task_type: task_type.into(), id: id.parse().ok()? })
}

impl TaskId {
    fn suffix(&self) -> String {
        let kind = if self.task_type() == TaskType::Map { 'm' } else { 'r' };
        format!("{}_{kind}_{:06}", self.job_id.app_id.suffix(), self.id)
    }
}

impl Display for JobId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("job_{}", self.app_id.suffix()))
    }
}

impl FromStr for JobId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        ApplicationId::of_job(text).map(Self::from)
    }
}

impl Display for TaskId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("task_{}", self.suffix()))
    }
}

impl FromStr for TaskId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "task_1700000000000_0001_m_000000", |parts| match parts {
            ["task", cluster, job, kind, id] => task(cluster, job, kind, id),
            _ => None,
        })
    }
}

impl Display for TaskAttemptId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("attempt_{}_{}", self.task_id.suffix(), self.id))
    }
}

impl FromStr for TaskAttemptId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse(text, "attempt_1700000000000_0001_m_000000_0", |parts| match parts {
            ["attempt", cluster, job, kind, id, number] => {
                Some(Self { task_id: task(cluster, job, kind, id)?, id: number.parse().ok()? })
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_in_hadoop() {
        let attempt: TaskAttemptId = "attempt_17_0002_r_000003_1000".parse().unwrap();
        assert_eq!(attempt.to_string(), "attempt_17_0002_r_000003_1000");
        assert_eq!(attempt.task_id, "task_17_0002_r_000003".parse().unwrap());
        assert_eq!(attempt.task_id.job_id.to_string(), "job_17_0002");
        assert!("task_17_0002_x_000003".parse::<TaskId>().is_err());
    }
}
