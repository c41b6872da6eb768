# A flow for MiNiFi C++, which weir runs as it is: it moves files from one directory to another.
MiNiFi Config Version: 3
Flow Controller:
  name: Move files
Processors:
  - name: Collect
    id: 7d1c1a52-0000-4000-8000-000000000001
    class: org.apache.nifi.minifi.processors.GetFile
    scheduling strategy: TIMER_DRIVEN
    scheduling period: 1 sec
    Properties:
      Input Directory: /var/spool/weir/in
  - name: Store
    id: 7d1c1a52-0000-4000-8000-000000000002
    class: org.apache.nifi.minifi.processors.PutFile
    scheduling strategy: EVENT_DRIVEN
    auto-terminated relationships list: [success]
    Properties:
      Directory: /var/spool/weir/out
Connections:
  - name: Collected
    id: 7d1c1a52-0000-4000-8000-000000000003
    source id: 7d1c1a52-0000-4000-8000-000000000001
    source relationship names: [success]
    destination id: 7d1c1a52-0000-4000-8000-000000000002
  - name: Try again
    id: 7d1c1a52-0000-4000-8000-000000000004
    source id: 7d1c1a52-0000-4000-8000-000000000002
    source relationship names: [failure]
    destination id: 7d1c1a52-0000-4000-8000-000000000002
