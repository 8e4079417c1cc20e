//! The typed description of a job.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

use howdah_conf::Configuration;
use howdah_fs::Path;

use super::side_files::Entry;
use super::{Combiner, Input, Partitioning, ReducerSpec, Report, Spec, print, start};
use crate::datum::{decode, show};
use crate::input::{JoinInput, JoinStep, Joined};
use crate::mapper::{Shared, TypedMapStep};
use crate::output::Output;
use crate::partition::{by_key, partitioner};
use crate::reducer::{EqualKeys, GroupBy, ReduceStep, reduce_step};
use crate::task::table;
use crate::{
    Cluster, Context, Datum, Error, InputFormat, Mapper, OutputFormat, Reducer, Ref, Result,
    Sample, TextOutput, Values,
};
use crate::{hash_partition, keys};

/// A job whose mappers emit keys of `K` and values of `V`.
///
/// Each step is either a closure or a type with state. Closures cannot change what they
/// capture, so the runtime may call them from every core at once, even for one reducer.
#[must_use = "a job runs only when `write` or `print` is called"]
pub struct Job<K, V> {
    spec: Spec,
    types: PhantomData<fn(K, V)>,
}

impl<K: Datum, V: Datum> Job<K, V> {
    /// A job with no input yet, one reducer, and the cluster's settings.
    pub fn new(name: &str, cluster: &Cluster) -> Self {
        let pass_on = |_: Ref<'_, K>, values: Values<'_, K, V>, context: &mut Context<K, V>| {
            values.with_keys().try_for_each(|(key, value)| context.emit(key, value))
        };
        let spec = Spec {
            name: name.into(),
            cluster: cluster.clone(),
            inputs: Vec::new(),
            combiner: None,
            partitioning: Partitioning::Hash(Arc::new(by_key::<K>(|key, reducers| {
                hash_partition(K::hash_code(key), reducers)
            }))),
            grouping: Arc::new(EqualKeys),
            has_own_grouping: false,
            reducer: ReducerSpec { step: shared::<K, V, K, V>(pass_on), has_state: false },
            side_files: Vec::new(),
            show_key: show::<K>,
            show_value: show::<V>,
        };
        Self { spec, types: PhantomData }
    }

    /// Adds an input, and the function that maps its records. A job may have several.
    pub fn map<I: InputFormat>(
        self,
        input: I,
        map: impl Fn(Ref<'_, I::Key>, Ref<'_, I::Value>, &mut Context<K, V>) -> Result
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let map = Arc::new(map);
        self.add_input(input, move || Shared(map.clone()), false)
    }

    /// Adds an input, and a function that makes a [`Mapper`] for each of its splits.
    pub fn mapper<I: InputFormat, M: Mapper<I::Key, I::Value, K, V>>(
        self,
        input: I,
        new_mapper: impl Fn() -> M + Send + Sync + 'static,
    ) -> Self {
        self.add_input(input, new_mapper, true)
    }

    /// Joins up to 256 inputs as they are read, with no shuffle, and maps each key with all its values.
    ///
    /// The inputs must be as the outputs of jobs with the same number of reducers are: equally many
    /// files, each sorted, with keys where the default partitioner puts them. A key's values must
    /// fit the limit on a record. All this is checked, and else the job fails as
    /// [`Unaligned`](crate::ErrorKind::Unaligned). Each set of files is one split.
    pub fn map_joined<I: InputFormat>(
        mut self,
        inputs: impl IntoIterator<Item = I>,
        map: impl Fn(Ref<'_, I::Key>, Joined<'_, I::Value>, &mut Context<K, V>) -> Result
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let step = Box::new(JoinStep { input: JoinInput::new(inputs), map, types: PhantomData });
        self.spec.inputs.push(Input { step, has_state: true });
        self
    }

    fn add_input<I: InputFormat, M: Mapper<I::Key, I::Value, K, V>>(
        mut self,
        input: I,
        new_mapper: impl Fn() -> M + Send + Sync + 'static,
        has_state: bool,
    ) -> Self {
        self.spec.inputs.push(Input {
            step: Box::new(TypedMapStep { input, new_mapper, types: PhantomData }),
            has_state,
        });
        self
    }

    /// Combines inside the mapper: `merge` adds a value to what a key has so far.
    ///
    /// It must not matter how values are grouped or ordered. Unless the job is given
    /// a reducer, `merge` is that too, and the output has one record for each key.
    pub fn merge(mut self, merge: impl Fn(&mut V, Ref<'_, V>) + Send + Sync + 'static) -> Self
    where
        V: Default,
    {
        let merge = Arc::new(merge);
        let fold = || {
            let merge = merge.clone();
            shared::<K, V, K, V>(move |key, mut values, context| {
                let mut total = values.next().map(V::from_ref).unwrap_or_default();
                values.for_each(|value| merge(&mut total, value));
                context.emit(key, total.to_ref())
            })
        };
        self.spec.reducer.step = fold();
        self.spec.combiner =
            Some(Combiner { step: fold(), table: Some(table::<V>(merge.clone())) });
        self
    }

    /// Combines sorted map output with a function. It may run any number of times, so
    /// it must keep each key, and not care how values are grouped or ordered.
    pub fn combine(
        mut self,
        combine: impl Fn(Ref<'_, K>, Values<'_, K, V>, &mut Context<K, V>) -> Result
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.spec.combiner = Some(Combiner { step: shared::<K, V, K, V>(combine), table: None });
        self
    }

    /// Like [`combine`](Self::combine), with a new [`Reducer`] each time.
    pub fn combiner<R: Reducer<K, V, K, V>>(
        mut self,
        new_combiner: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        self.spec.combiner = Some(Combiner { step: reduce_step(new_combiner), table: None });
        self
    }

    /// Chooses each key's reducer, given the number of reducers.
    pub fn partition_by(
        mut self,
        choose: impl Fn(Ref<'_, K>, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.spec.partitioning = Partitioning::ByKey(Arc::new(by_key::<K>(choose)));
        self
    }

    /// Chooses each record's reducer from its value too. Such a job can have no combiner.
    pub fn partition_by_record(
        mut self,
        choose: impl Fn(Ref<'_, K>, Ref<'_, V>, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        let choose = partitioner(move |key, value, arena, reducers| {
            choose(decode::<K>(key, arena), decode::<V>(value, arena), reducers)
        });
        self.spec.partitioning = Partitioning::ByRecord(Arc::new(choose));
        self
    }

    /// Gives each reducer a range of keys, so that the output files are sorted as a whole.
    /// To choose the ranges, the mappers first run on a sample.
    pub fn total_order(mut self, sample: Sample) -> Self {
        self.spec.partitioning = Partitioning::TotalOrder(sample);
        self
    }

    /// Hands neighbouring keys to one call of the reducer while `same_group` holds: a secondary sort.
    /// The keys of a group must sort next to each other, and go to the same reducer.
    pub fn group_by(
        mut self,
        same_group: impl for<'a> Fn(Ref<'a, K>, Ref<'a, K>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.spec.grouping = Arc::new(GroupBy::<K, _>(same_group, PhantomData));
        self.spec.has_own_grouping = true;
        self
    }

    /// Sets a configuration key for this job.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.spec.cluster.conf_mut().set(name, value);
        self
    }

    /// Sets the number of reducers. With 0, the mappers' records are the output.
    pub fn reducers(self, reducers: usize) -> Self {
        self.set(keys::REDUCES.name(), reducers)
    }

    /// Declares that tasks act on the world, so that none may run twice needlessly.
    /// This turns off speculation and the combiner guard. A failed task is still tried again.
    pub fn has_side_effects(self) -> Self {
        self.set(keys::SIDE_EFFECTS.name(), true)
    }

    /// Makes a file or folder available to every task, under its own name or as `path#name`.
    pub fn side_file(mut self, path: &str) -> Self {
        self.spec.side_files.push(Entry { spelling: path.into(), unpack: false });
        self
    }

    /// Like [`side_file`](Self::side_file), for an archive that is unpacked into a folder.
    pub fn side_archive(mut self, path: &str) -> Self {
        self.spec.side_files.push(Entry { spelling: path.into(), unpack: true });
        self
    }

    /// Reduces each key and its values with a function that emits `KO` and `VO`.
    pub fn reduce<KO: Datum, VO: Datum>(
        self,
        reduce: impl Fn(Ref<'_, K>, Values<'_, K, V>, &mut Context<KO, VO>) -> Result
        + Send
        + Sync
        + 'static,
    ) -> Reduced<KO, VO> {
        self.reduced(Some(ReducerSpec { step: shared::<K, V, KO, VO>(reduce), has_state: false }))
    }

    /// Reduces each partition with a new [`Reducer`].
    pub fn reducer<KO: Datum, VO: Datum, R: Reducer<K, V, KO, VO>>(
        self,
        new_reducer: impl Fn() -> R + Send + Sync + 'static,
    ) -> Reduced<KO, VO> {
        self.reduced(Some(ReducerSpec { step: reduce_step(new_reducer), has_state: true }))
    }

    /// Ends the description with no reducer of its own: records are sorted, merged if there is a
    /// [`merge`](Self::merge), and passed on.
    pub fn pass_on(self) -> Reduced<K, V> {
        self.reduced(None)
    }

    /// Short for [`pass_on`](Self::pass_on) and [`Reduced::write`].
    pub fn write(self, folder: impl Into<Path>, format: impl OutputFormat<K, V>) -> Result<Report> {
        self.pass_on().write(folder, format)
    }

    /// Short for [`pass_on`](Self::pass_on) and [`Reduced::print`].
    pub fn print(self) -> Result<Report> {
        self.pass_on().print()
    }

    fn reduced<KO, VO>(mut self, reducer: Option<ReducerSpec>) -> Reduced<KO, VO> {
        self.spec.reducer = reducer.unwrap_or(self.spec.reducer);
        let map_as_text = |name: &str, conf: &Configuration| {
            Output::new::<K, V, _>(name, TextOutput::new(), conf)
        };
        Reduced {
            spec: self.spec,
            map_types: TypeId::of::<(K, V)>(),
            map_as_text,
            infix: None,
            types: PhantomData,
        }
    }
}

fn shared<K: Datum, V: Datum, KO: Datum, VO: Datum>(
    reduce: impl Fn(Ref<'_, K>, Values<'_, K, V>, &mut Context<KO, VO>) -> Result
    + Send
    + Sync
    + 'static,
) -> ReduceStep {
    let reduce = Arc::new(reduce);
    reduce_step::<K, V, KO, VO, _>(move || Shared(reduce.clone()))
}

/// A job that lacks only a place for its records of `K` and `V`.
#[must_use = "a job runs only when `write` or `print` is called"]
pub struct Reduced<K, V> {
    spec: Spec,
    /// With no reducers, the output is of the mappers' types.
    map_types: TypeId,
    map_as_text: fn(&str, &Configuration) -> Result<Output>,
    infix: Option<String>,
    types: PhantomData<fn(K, V)>,
}

impl<K: Datum, V: Datum> Reduced<K, V> {
    /// Sets what stands between `part` and the number in file names, in place of `-r-` or `-m-`.
    pub fn file_infix(self, infix: &str) -> Self {
        Self { infix: Some(infix.into()), ..self }
    }

    /// Runs the job. `folder` must not exist, and appears whole or not at all.
    pub fn write(self, folder: impl Into<Path>, format: impl OutputFormat<K, V>) -> Result<Report> {
        let conf = self.spec.cluster.conf();
        let name = conf.get(&keys::OUTPUT_BASENAME)?;
        let output = if conf.get(&keys::REDUCES)? > 0 || self.map_types == TypeId::of::<(K, V)>() {
            Output::new(&name, format, conf)?
        } else if (&format as &dyn Any).is::<TextOutput>() {
            (self.map_as_text)(&name, conf)?
        } else {
            return Err(Error::usage(
                "with no reducers the mappers' records are the output, and this format takes other types",
            ));
        };
        start::run(self.spec, Output { infix: self.infix, ..output }, &folder.into())
    }

    /// Runs the job, and then prints its records as text.
    pub fn print(mut self) -> Result<Report> {
        let conf = self.spec.cluster.conf_mut();
        conf.set(keys::COMPRESS.name(), false);
        let (cluster, temp) = (self.spec.cluster.clone(), self.spec.cluster.temp_output()?);
        let report = self.write(temp.path(), TextOutput::new())?;
        if !crate::replay::is_replaying() {
            print::print(&cluster, temp)?;
        }
        Ok(report)
    }
}
