import type { Random } from '../harness/random.ts';

export const NAMES = 'api auth billing cache checkout gateway ingest ledger mailer orders search worker'.split(' ');

const WORDS = [
  ...'the of a for with and to in on serves keeps nightly regional traffic queue storage'.split(' '),
  ...NAMES,
  ...'größe données сервис 注文 서비스 🚀 "quoted" a&b line\nbreak'.split(' '),
];

export const sentence = (random: Random, low: number, high: number): string =>
  random.list(low, high, () => random.pick(WORDS)).join(' ');

export const uid = (random: Random): string => [8, 4, 4, 4, 12].map((digits) => random.hex(digits)).join('-');

export const timestamp = (random: Random): string =>
  `2025-0${random.between(1, 9)}-${random.between(10, 28)}T${random.between(10, 23)}:${random.between(10, 59)}:00Z`;

export const image = (random: Random): string =>
  `registry.example.com/${random.pick(NAMES)}:${random.below(4)}.${random.below(30)}.${random.below(10)}`;
