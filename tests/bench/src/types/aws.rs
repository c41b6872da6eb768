//! The family `aws`. moto is too slow to keep an agent busy, so most services are a fixed answer.

use serde_json::{Value, json};
use weir_rig::{AwsServer, body_server};

use super::Case;
use super::run::{Figure, Run};

pub const CASES: &[Case] = &[
    ("PutS3Object", |run| put(run, &store(), "${uuid}")),
    ("FetchS3Object", |run| on_object(run, json!({ "type": "FetchS3Object" }))),
    ("DeleteS3Object", |run| on_object(small(run)?, json!({ "type": "DeleteS3Object" }))),
    ("TagS3Object", |run| on_object(small(run)?, json!({ "type": "TagS3Object", "tag_key": "a", "tag_value": "b" }))),
    ("ListS3", |run| {
        let store = small(run).map(|_| store())?;
        let count = put(run, &store, "${uuid}")?.items as usize;
        run.receive(aimed(json!({ "type": "ListS3", "bucket": "bench" }), store.port), "success", count, || ())
    }),
    ("GetSQS", |run| {
        let message = json!({ "MessageId": "m", "ReceiptHandle": "h", "Body": "x".repeat(small(run)?.item_size()) });
        let port = body_server(json!({ "Messages": vec![message; 10] }).to_string().into());
        run.receive(aimed(json!({ "type": "GetSQS", "queue_url": "q" }), port), "success", run.scaled(20_000), || ())
    }),
    ("PutSQS", |run| {
        let accepted = Vec::from_iter((0..10).map(|id| json!({ "Id": id.to_string() })));
        send(run, json!({ "type": "PutSQS", "queue_url": "q" }), json!({ "Successful": accepted }))
    }),
    ("PutSNS", |run| {
        let moto = small(run).map(|_| AwsServer::moto())?;
        let topic = &moto.ask("sns", "create_topic", json!({ "Name": "bench" }))["TopicArn"];
        run.pass(&run.text(), aimed(json!({ "type": "PutSNS", "amazon_resource_name": topic }), moto.port), "success")
    }),
    ("PutKinesisStream", |run| {
        let results = vec![json!({ "ShardId": "shardId-000000000000", "SequenceNumber": "4".repeat(56) }); 250];
        send(run, json!({ "type": "PutKinesisStream", "stream_name": "s" }), json!({ "Records": results }))
    }),
    ("PutKinesisFirehose", |run| {
        let results = vec![json!({ "RecordId": "r".repeat(224) }); 250];
        send(run, json!({ "type": "PutKinesisFirehose", "stream_name": "s" }), json!({ "RequestResponses": results }))
    }),
    ("PutLambda", |run| send(run, json!({ "type": "PutLambda", "amazon_lambda_name": "f" }), "null")),
    ("PutDynamoDB", |run| {
        let put = json!({
            "type": "PutDynamoDB", "table_name": "t", "json_document": "doc", "hash_key_name": "id", "hash_key_value": "${uuid}",
        });
        send(run, put, json!({ "UnprocessedItems": {} }))
    }),
    ("PutCloudWatchMetric", |run| {
        let put =
            json!({ "type": "PutCloudWatchMetric", "namespace": "n", "metric_name": "m", "value": "${fileSize}" });
        send(run, put, "<PutMetricDataResponse/>")
    }),
    ("InvokeAWSGatewayApi", |run| {
        let invoke = json!({
            "type": "InvokeAWSGatewayApi", "http_method": "POST", "aws_gateway_resource": "/readings",
            "aws_gateway_api_endpoint": format!("http://127.0.0.1:{}", body_server(Vec::new())),
        });
        run.pass(&run.text(), signed(invoke), "Original")
    }),
];

fn small<'a, 'options>(run: &'a Run<'options>) -> Option<&'a Run<'options>> {
    Some(run).filter(|run| !run.is_large)
}

fn signed(mut processor: Value) -> Value {
    processor["access_key"] = AwsServer::ACCESS_KEY.into();
    processor["secret_key"] = AwsServer::SECRET_KEY.into();
    processor["region"] = AwsServer::REGION.into();
    processor
}

fn aimed(mut processor: Value, port: u16) -> Value {
    processor["endpoint_override_url"] = format!("http://127.0.0.1:{port}").into();
    signed(processor)
}

fn send(run: &Run, processor: Value, answer: impl ToString) -> Option<Figure> {
    small(run)?.pass(&run.text(), aimed(processor, body_server(answer.to_string().into())), "success")
}

fn store() -> AwsServer {
    let minio = AwsServer::minio();
    minio.ask("s3", "create_bucket", json!({ "Bucket": "bench" }));
    minio
}

fn put(run: &Run, store: &AwsServer, key: &str) -> Option<Figure> {
    let put = json!({ "type": "PutS3Object", "bucket": "bench", "object_key": key });
    run.pass(&run.text(), aimed(put, store.port), "success")
}

fn on_object(run: &Run, mut processor: Value) -> Option<Figure> {
    let store = store();
    if run.is_large {
        put(run, &store, "one");
    } else {
        store.ask("s3", "put_object", json!({ "Bucket": "bench", "Key": "one", "Body": "x".repeat(run.item_size()) }));
    }
    (processor["bucket"], processor["object_key"]) = ("bench".into(), "one".into());
    run.pass(&run.text(), aimed(processor, store.port), "success")
}
