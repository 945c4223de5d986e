<?php

if ($_SERVER['REQUEST_METHOD'] !== 'POST') {
    exit('PHP');
}

$id = json_decode(file_get_contents('php://input'), flags: JSON_THROW_ON_ERROR)->id;
// This runs after the response is complete, so the last order depends on a graceful stop.
register_shutdown_function(function () use ($id): void {
    usleep(20_000);
    file_put_contents(getenv('JOURNAL'), "order $id\n", FILE_APPEND);
});

$body = json_encode(['id' => $id, 'port' => getenv('PORT')]);
header('Content-Type: application/json');
header('Content-Length: ' . strlen($body));
echo $body;
flush();
