export { type ClientOptions, createClient, type StandaloneClient } from './main/credentials/create-client.ts';
