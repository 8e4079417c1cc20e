//! The least that speaks Hadoop's RPC.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use protox::prost::Message;
use protox::prost::bytes::Bytes;
use protox::prost_reflect::{DynamicMessage, MethodDescriptor};

/// Some calls wait for news.
const PATIENCE: Duration = Duration::from_millis(40);

pub struct Caller {
    address: String,
    protocol: String,
    stream: Option<TcpStream>,
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let mut field = vec![number << 3 | 2];
    protox::prost::encoding::encode_varint(bytes.len() as u64, &mut field);
    [&field, bytes].concat()
}

/// `call_id` is as it is encoded. Each call has a client id of its own, so none is a retry.
fn frame(call_id: u8, messages: &[Vec<u8>]) -> Vec<u8> {
    let header =
        [vec![8, 2, 16, 0, 24, call_id], field(4, &fastrand::u128(..).to_le_bytes())].concat();
    let delimit = |message: &Vec<u8>| field(0, message).split_off(1);
    let body = Vec::from_iter([&header].into_iter().chain(messages).flat_map(delimit));
    [&(body.len() as u32).to_be_bytes(), &body[..]].concat()
}

impl Caller {
    pub fn new(address: String, protocol: String) -> Self {
        Self { address, protocol, stream: None }
    }

    fn connect(&self) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        let context = [field(2, &field(1, b"root")), field(3, self.protocol.as_bytes())].concat();
        stream.write_all(&[b"hrpc\x09\0\0".into(), frame(5, &[context])].concat())?;
        Ok(stream)
    }

    /// Gives the reply, unless the call is refused.
    pub fn call(
        &mut self,
        method: &MethodDescriptor,
        request: &DynamicMessage,
    ) -> Result<Option<DynamicMessage>> {
        let mut stream = self.stream.take().map_or_else(|| self.connect(), Ok)?;
        let names =
            [field(1, method.name().as_bytes()), field(2, self.protocol.as_bytes()), vec![24, 1]];
        stream.write_all(&frame(2, &[names.concat(), request.encode_to_vec()]))?;
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut reply = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut reply)?;
        self.stream = Some(stream);
        let mut reply = Bytes::from(reply);
        // The header is skipped. Only a success has more.
        <()>::decode_length_delimited(&mut reply)?;
        let mut message = DynamicMessage::new(method.output());
        Ok(message.merge_length_delimited(reply).ok().map(|()| message))
    }
}
