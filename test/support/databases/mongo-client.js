// What `mongosh --eval` does, by the driver that mongosh is built on: mongo-client.js COMMAND [USER:PASSWORD@]
import { MongoClient } from 'mongodb';

const [command, credentials = ''] = process.argv.slice(2);
const client = new MongoClient(`mongodb://${credentials}127.0.0.1/?directConnection=true`, {
  serverSelectionTimeoutMS: 3000,
  connectTimeoutMS: 3000,
});
try {
  console.log(JSON.stringify(await client.db('admin').command(JSON.parse(command))));
} finally {
  await client.close();
}
