//! What must hold after any edits at all.

use howdah_hdfs_protocol::proto::*;

use super::tree::Usage;
use super::{BeginTerm, Edit, Limits, Namespace, Op, ROOT, Row};

fn any_op(random: &mut fastrand::Rng, namespace: &Namespace) -> Op {
    let mut path = || {
        (0..random.usize(..4))
            .map(|_| {
                random.choice(["/a", "/b", "/é", "/a", "/b", "/.reserved/.inodes/16387"]).unwrap()
            })
            .collect::<String>()
            + "/"
    };
    let (src, dst, client_name) = (path(), path(), "c".to_owned());
    let last = namespace
        .look_up_file(super::Actor::NAMENODE, &src)
        .ok()
        .and_then(|file| namespace.last_block(file));
    let number = random.choice([0, 1, 2, 3, 7, 10, 50, u64::MAX, 1 << 40]).unwrap();
    let last = last.map(|block| ExtendedBlock {
        block_id: block.id.0,
        generation_stamp: block.stamp.into(),
        num_bytes: Some(number),
        ..Default::default()
    });
    let entry = |random: &mut fastrand::Rng| AclEntry {
        r#type: random.i32(0..5),
        scope: random.i32(0..2),
        permissions: random.u32(..9),
        name: random.bool().then(|| "n".into()),
    };
    let (flag, acl_spec) = (random.bool(), (0..random.usize(..4)).map(|_| entry(random)).collect());
    match random.usize(..24) {
        0 | 1 => Op::Mkdirs(Mkdirs {
            src,
            masked: Permission { perm: 0o777 },
            create_parent: true,
            unmasked: None,
        }),
        2..=4 => Op::Create(Create {
            src,
            client_name,
            create_flag: random.u32(1..4),
            create_parent: flag,
            replication: 2,
            block_size: 10,
            ..Default::default()
        }),
        5..=7 => Op::AddBlock(AddBlock { src, client_name, previous: last, ..Default::default() }),
        8..=10 => Op::Complete(Complete { src, client_name, last, file_id: None }),
        11 => Op::Append(Append { src, client_name, flag: flag.then_some(32) }),
        12 => Op::Rename(Rename { src, dst }),
        13 => Op::Rename2(Rename2 { src, dst, overwrite_dest: flag, move_to_trash: None }),
        14 => Op::Delete(Delete { src, recursive: flag }),
        15 => Op::Concat(Concat { trg: src, srcs: vec![dst] }),
        16 => Op::Truncate(Truncate { src, new_length: number, client_name }),
        17 => Op::SetReplication(SetReplication { src, replication: number as u32 }),
        18 => Op::SetQuota(SetQuota {
            path: src,
            namespace_quota: if flag { number.saturating_add(5) } else { u64::MAX },
            storagespace_quota: number.saturating_mul(99),
            storage_type: None,
        }),
        19 => Op::Fsync(Fsync {
            src,
            client: client_name,
            last_block_length: Some(number as i64),
            file_id: None,
        }),
        20 => Op::RecoverLease(RecoverLease { src, client_name }),
        21 => Op::CommitRecovery(CommitRecovery {
            block: last
                .map(|last| Block {
                    id: last.block_id,
                    generation_stamp: last.generation_stamp + 1,
                    length_bytes: number,
                })
                .unwrap_or_default(),
            ..Default::default()
        }),
        22 => Op::ModifyAclEntries(ModifyAclEntries { src, acl_spec }),
        _ if flag => Op::SetAcl(SetAcl { src, acl_spec }),
        _ => Op::RemoveAclEntries(RemoveAclEntries { src, acl_spec }),
    }
}

/// Counts a tree afresh, and its blocks.
fn recount(namespace: &Namespace, row: Row, blocks: &mut u64) -> Usage {
    assert_eq!(namespace.by_id(namespace.inode_id(row)), Some(row));
    if !namespace.is_directory(row) {
        for (at, block) in namespace.blocks_backwards(row).enumerate() {
            assert!(
                block.file == row
                    && (!block.open || at == 0 && namespace.open_files.contains_key(&row))
            );
            *blocks += 1;
        }
        return namespace.usage(row);
    }
    let below =
        namespace.directory(row).children.iter().map(|child| recount(namespace, child, blocks));
    let usage = below.fold(Usage { directories: 1, ..Usage::default() }, |sum, more| sum + more);
    assert_eq!(namespace.usage(row), usage);
    usage
}

fn image(namespace: Namespace) -> Vec<u8> {
    let mut image = Vec::new();
    namespace.save(&mut image).unwrap();
    image
}

fn formatted() -> (Namespace, Edit) {
    let limits = Limits {
        max_name_bytes: 255,
        max_directory_items: 99_999,
        max_blocks_per_file: 9,
        min_replication: 1,
        max_replication: 9,
        ..Limits::default()
    };
    let (mut namespace, edit) = (Namespace::default(), Edit { superuser: true, ..Edit::default() });
    namespace.apply(&edit, &Op::BeginTerm(BeginTerm { limits, ..BeginTerm::default() })).unwrap();
    (namespace, edit)
}

#[test]
fn counts_stay_true_and_a_loaded_image_goes_on_alike() {
    for seed in 0..30 {
        let (mut random, (mut namespace, edit), mut successes) =
            (fastrand::Rng::with_seed(seed), formatted(), 0);
        let mut twin = formatted().0;
        for step in 0..3000 {
            let (op, mut blocks) = (any_op(&mut random, &namespace), 0);
            let outcome = namespace.apply(&edit, &op);
            assert_eq!(twin.apply(&edit, &op), outcome, "seed {seed}, step {step}");
            successes += usize::from(outcome.is_ok());
            recount(&namespace, ROOT, &mut blocks);
            assert_eq!(namespace.blocks.len(), blocks, "seed {seed}, step {step}");
            if step % 500 == 0 {
                twin = Namespace::load(&mut &image(namespace.clone())[..]).unwrap();
            }
        }
        assert!(successes > 200, "seed {seed} had {successes}");
    }
}

#[test]
fn a_mangled_image_is_loaded_or_refused() {
    let (mut random, (mut namespace, edit)) = (fastrand::Rng::with_seed(1), formatted());
    for _ in 0..300 {
        let op = any_op(&mut random, &namespace);
        let _ = namespace.apply(&edit, &op);
    }
    howdah_mangle::fuzz(image(namespace), |mut bytes| Namespace::load(&mut bytes).is_ok());
}

#[test]
fn a_large_tree_is_gone_at_once_and_freed_in_slices() {
    let (mut namespace, edit) = formatted();
    let create = |at| {
        Op::Create(Create {
            src: format!("/top/{}/{at}", at % 7),
            create_flag: 1,
            create_parent: true,
            replication: 1,
            block_size: 1,
            ..Default::default()
        })
    };
    let ids: Vec<u64> =
        (0..20_000).map(|at| namespace.apply(&edit, &create(at)).unwrap()).collect();
    namespace.apply(&edit, &Op::Delete(Delete { src: "/top".into(), recursive: true })).unwrap();
    assert!(namespace.has_doomed() && ids.iter().all(|&id| namespace.by_id(id).is_none()));
    while namespace.has_doomed() {
        namespace.apply(&edit, &Op::Reap(())).unwrap();
    }
    let rows = namespace.inodes.len();
    assert!(
        (0..20_000).all(|at| !ids[..50].contains(&namespace.apply(&edit, &create(at)).unwrap()))
    );
    assert_eq!((namespace.inodes.len(), namespace.open_files.len()), (rows, 20_000));
}
