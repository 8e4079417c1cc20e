//! Faults at random.

use std::time::Duration;

use crate::{Fault, Sim};

impl Sim {
    /// Does one thing, bad or good. `servers` may be killed; `clients` only stall or are cut off.
    /// Clocks go wrong by up to `max_skew`. Nothing that a disk has synced is destroyed.
    pub fn meddle(&mut self, servers: &[&str], clients: &[&str], max_skew: Duration) {
        let all = [servers, clients].concat();
        let server = servers[self.random.usize(..servers.len())];
        let [host, other] = [(); 2].map(|()| all[self.random.usize(..all.len())]);
        let (changes, heads) = (self.random.u32(..40), self.random.bool());
        match self.random.u8(..30) {
            0 | 1 => self.crash(server),
            2 | 3 => self.kill(server),
            4 | 5 => self.disk(server).fault_after(changes, Fault::PowerCut),
            6 => self.disk(server).fault_after(changes, Fault::Error),
            7 => self.disk(server).fill(if heads { "" } else { "image" }),
            8 => self.partition(host, &all),
            9 => self.partition(server, servers),
            10 | 11 => self.cut(host, other),
            12 | 13 => self.reset_connections(host),
            14 => self.delay_packets(Duration::from_millis([1, 10, 200][changes as usize % 3])),
            15 => self.duplicate_calls(heads),
            16 | 17 => self.pause(host, heads),
            18 => {
                let max_millis = max_skew.as_millis() as i64;
                let (millis, percent) =
                    (self.random.i64(-max_millis..=max_millis), self.random.u32(80..=120));
                self.skew_clock(host, millis, percent);
            }
            // One power cut for every server, which is what finds a missing sync.
            19 if heads => servers.iter().for_each(|server| self.crash(server)),
            19..23 => self.heal(),
            _ => {
                for server in servers {
                    if self.random.u8(..4) != 0 {
                        self.disk(server).mend();
                    }
                    self.start(server);
                }
                all.iter().for_each(|host| self.resume(host));
            }
        }
    }

    /// Ends every fault, and starts the servers that are down.
    pub fn calm(&mut self, servers: &[&str], clients: &[&str]) {
        self.heal();
        self.delay_packets(Duration::from_millis(10));
        self.duplicate_calls(false);
        for host in servers.iter().chain(clients) {
            self.disk(host).mend();
            self.resume(host);
            self.skew_clock(host, 0, 100);
        }
        // A server that has met a fault takes a moment to end.
        for _ in 0..3 {
            servers.iter().for_each(|server| self.start(server));
            self.run(Duration::from_secs(1));
        }
    }
}
