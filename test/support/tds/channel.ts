import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { createSecureContext, TLSSocket } from 'node:tls';

export const PACKET = { batch: 1, rpc: 3, answer: 4, attention: 6, bulk: 7, login: 16, prelogin: 18 };

export interface Packet {
  readonly type: number;
  readonly last: boolean;
  /** The client has given the message up. */
  readonly ignore: boolean;
  readonly data: Buffer;
}

export interface Certificate {
  readonly key: string;
  readonly cert: string;
}

/** The packets of one connection, as in MS-TDS 2.2.3. It reads no further than it is asked to. */
export class Channel {
  packetSize = 4096;
  #stream: Duplex;

  constructor(socket: Socket) {
    this.#stream = socket;
  }

  async packet(): Promise<Packet> {
    return readPacket(this.#stream, this.packetSize);
  }

  /** The whole message that starts with this packet. */
  async rest(first: Packet): Promise<Buffer> {
    const parts = [first];
    while (!parts[parts.length - 1].last) parts.push(await this.packet());
    return Buffer.concat(parts.map(({ data }) => data));
  }

  /** Sends a message, or with `last` false a part of one, and waits until the client has taken it. */
  async send(data: Buffer, last = true): Promise<void> {
    const room = this.packetSize - 8;
    const packets: Buffer[] = [];
    for (let at = 0; at === 0 || at < data.length; at += room)
      packets.push(frame(PACKET.answer, data.subarray(at, at + room), last && at + room >= data.length));
    await new Promise<void>((resolve, reject) =>
      this.#stream.write(Buffer.concat(packets), (error) => (error ? reject(error) : resolve())),
    );
  }

  /** The handshake travels in PRELOGIN packets, and all that follows is plain TLS. */
  async encrypt(certificate: Certificate): Promise<void> {
    const socket = this.#stream;
    let shaking = true;
    const inner = new Duplex({
      read: () => void (shaking || socket.resume()),
      write: (data, _encoding, done) => void socket.write(shaking ? frame(PACKET.prelogin, data, true) : data, done),
    });
    const secure = new TLSSocket(inner, { isServer: true, secureContext: createSecureContext(certificate) });
    secure.on('error', () => socket.destroy());
    socket.on('close', () => secure.destroy());
    const shaken = new Promise((resolve) => secure.once('secure', resolve).once('close', resolve));
    // In TLS 1.2 the client speaks twice.
    for (let turn = 0; turn < 2; turn++) inner.push(await this.rest(await this.packet()));
    await shaken;
    await new Promise(setImmediate);
    shaking = false;
    socket.on('data', (data) => inner.push(data) || socket.pause());
    this.#stream = secure;
  }
}

function frame(type: number, data: Buffer, last: boolean): Buffer {
  const length = data.length + 8;
  return Buffer.concat([Buffer.of(type, last ? 1 : 0, length >> 8, length & 0xff, 0, 0, 1, 0), data]);
}

async function readPacket(stream: Duplex, packetSize: number): Promise<Packet> {
  const head = await readBytes(stream, 8);
  const [length, last] = [head.readUInt16BE(2), (head[1] & 1) !== 0];
  if (length > Math.max(packetSize, 32_767) || (head[0] === PACKET.bulk && !last && length !== packetSize))
    throw new Error(`a packet of ${length} bytes breaks the agreed size of ${packetSize}`);
  return { type: head[0], last, ignore: (head[1] & 2) !== 0, data: await readBytes(stream, length - 8) };
}

export class Closed extends Error {}

async function readBytes(stream: Duplex, count: number): Promise<Buffer> {
  const parts: Buffer[] = [];
  for (let left = count; left > 0; ) {
    const bytes: Buffer | null = stream.read(Math.min(left, stream.readableLength || left));
    if (bytes) {
      parts.push(bytes);
      left -= bytes.length;
      continue;
    }
    if (stream.destroyed || stream.readableEnded) throw new Closed();
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        stream.off('readable', wake).off('close', wake);
        resolve();
      };
      stream.on('readable', wake).on('close', wake);
    });
  }
  return Buffer.concat(parts);
}
